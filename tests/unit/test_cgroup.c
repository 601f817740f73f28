/* The unit and the container that /proc/PID/cgroup tells. */
#include <ftw.h>

#include "proc/cgroup.h"
#include "unit.h"

#define SHORT_ID "0123456789ab"
#define ID SHORT_ID "cdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(each_runtime_is_recognized)
{
    static const struct {
        const char *text;
        const char *unit;
        const char *container;
    } cases[] = {
        {"", "", ""},
        {"0::/\n", "", ""},
        {"0::/system.slice/redis.service\n", "redis.service", ""},
        {"0::/user.slice/user@1000.service/app.slice/job.scope\n", "job.scope", ""},
        {"1:name=systemd:/system.slice/cron.service\n0::/\n", "cron.service", ""},
        {"4:memory:/docker/" ID "\n0::/\n", "", SHORT_ID},
        {"0::/system.slice/docker-" ID ".scope\n", "", SHORT_ID},
        {"0::/kubepods.slice/cri-containerd-" ID ".scope\n", "", SHORT_ID},
        {"0::/machine.slice/libpod-" ID ".scope/container\n", "", SHORT_ID},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n", "libpod-conmon-" ID ".scope", ""},
        {"0::/lxc.payload.web.1/system.slice/nginx.service\n", "nginx.service", "web.1"},
        {"0::/machine.slice/systemd-nspawn@box.service/payload\n", "", "box"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct process_facts facts = {0};

        cgroup_describe(cases[i].text, &facts);
        assert_string_equal(facts.unit ?: "", cases[i].unit);
        assert_string_equal(facts.container ?: "", cases[i].container);
        process_facts_free(&facts);
    }
}

static void put(const char *root, const char *name, const char *text)
{
    AUTO_FREE char *path = string_format("%s/%s", root, name);

    if (!text) {
        assert_int_equal(mkdir(path, S_IRWXU), 0);
        return;
    }

    AUTO_FCLOSE FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
    return remove(path);
}

TEST(the_tightest_limit_above_a_process_counts)
{
    char root[] = "/tmp/memtrace-cgroups-XXXXXX";

    assert_non_null(mkdtemp(root));
    put(root, "outer", NULL);
    put(root, "outer/memory.max", "1000\n");
    put(root, "outer/memory.stat", "anon 300\nfile 600\nanon_thp 5\n");
    put(root, "outer/inner", NULL);
    put(root, "outer/inner/memory.max", "max\n");
    put(root, "memory", NULL);
    put(root, "memory/memory.limit_in_bytes", "500\n");
    put(root, "memory/memory.stat", "rss 1\ntotal_rss 600\n");
    assert_int_equal(cgroup_free_memory(root, "0::/outer/inner\n"), 700);
    assert_int_equal(cgroup_free_memory(root, "3:cpu:/outer\n0::/\n"), UINT64_MAX);
    /* In a container, the group that version 1 names may be mounted as the root. */
    assert_int_equal(cgroup_free_memory(root, "4:memory:/docker/abc\n"), 0);
    assert_int_equal(cgroup_memory_limit(root, "0::/outer/inner\n"), 1000);
    assert_int_equal(cgroup_memory_limit(root, "0::/\n"), UINT64_MAX);
    assert_int_equal(nftw(root, remove_entry, 4, FTW_DEPTH), 0);
}

RUN_TESTS(cmocka_unit_test(each_runtime_is_recognized),
          cmocka_unit_test(the_tightest_limit_above_a_process_counts))
