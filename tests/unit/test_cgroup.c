/* The unit and the container that /proc/PID/cgroup tells. */
#include "capture/cgroup.h"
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

RUN_TESTS(cmocka_unit_test(each_runtime_is_recognized))
