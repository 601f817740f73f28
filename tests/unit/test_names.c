/* Demangling, short names, and whose code a frame is. */
#include "analysis/folding.h"
#include "analysis/short_name.h"
#include "object/demangle.h"
#include "unit.h"

static void assert_all(char *(*convert)(const char *), const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *result = convert(cases[i][0]);

        assert_string_equal(result, cases[i][1]);
    }
}

TEST(symbols_are_demangled)
{
    static const char *const cases[][2] = {
        {"handle_request", "handle_request"},
        {"parse.constprop.0.cold", "parse"},
        {"fopen@@GLIBC_2.2.5", "fopen"},
        {"_Znwm", "operator new(unsigned long)"},
        {"_ZN4shop3addEi.isra.0", "shop::add(int)"},
        {"_ZN5names8Accounts4open17h0123456789abcdefE", "names::Accounts::open"},
        {"_ZN5names4open17h0123456789abcdefE.llvm.123", "names::open"},
        {"_RNvCs1234_5names4open", "names::open"},
        {"_Zbroken", "_Zbroken"},
    };

    assert_all(demangle_symbol, cases, ARRAY_LENGTH(cases));
}

TEST(names_are_shortened)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"shop::Cart<std::pair<long, long> >::add(int const&) const", "shop::Cart::add"},
        {"void std::vector<int>::_M_realloc_insert<int>(int&&)", "std::vector::_M_realloc_insert"},
        {"std::map<int, int>* make<int>(unsigned long)", "make"},
        {"decltype (f({parm#1})) call<int>(int)", "call"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"bool operator< <A>(A const&, A const&)", "operator<"},
        {"std::ostream::operator<<(int)", "std::ostream::operator<<"},
        {"A::operator bool() const", "A::operator bool"},
        {"run(int) const::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"},
        {"(anonymous namespace)::name[abi:cxx11](int)", "(anonymous namespace)::name"},
        {"my_operator(int)", "my_operator"},
        {"</script>", "</script>"},
        {"two words", "two words"},
        {"<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", "alloc::vec::Vec::clone"},
        {"<T as alloc::string::ToString>::to_string", "alloc::string::ToString::to_string"},
        {"<names::Accounts>::open", "names::Accounts::open"},
        {"<[u8]>::to_vec", "core::slice::to_vec"},
        {"std::rt::start::<fn() -> (), u8>::{closure#0}", "std::rt::start::{closure#0}"},
    };

    assert_all(short_name, cases, ARRAY_LENGTH(cases));
}

TEST(any_name_has_a_short_name)
{
    static const char *const pieces[] = {
        "<", ">", "(", ")", " ", "::", " as ", "operator", "->", "[abi:", "x", "&"};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        VECTOR(char) name = {0};

        for (uint64_t i = 1 + random_below(&seed, 8); i > 0; i--) {
            const char *piece = pieces[random_below(&seed, ARRAY_LENGTH(pieces))];

            vector_append(&name, piece, strlen(piece));
        }
        vector_push(&name, '\0');

        AUTO_FREE char *exact = string_copy(name.items);
        AUTO_FREE char *result = short_name(exact);
        assert_true(*result);
        vector_free(&name);
    }
}

static size_t blame(const struct profile_frame *frames, uint32_t depth)
{
    static const uint32_t indexes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    struct profile profile = {.frames = {(struct profile_frame *)frames, depth, depth}};
    struct folding_options options = {0};
    struct folding *folding = folding_create(&profile, &options);
    size_t result = folding_blame(folding, &(struct profile_stack){indexes, depth, true, false});

    folding_destroy(folding);
    return result;
}

#define BLAME(...)                                                                                 \
    blame((struct profile_frame[]){__VA_ARGS__},                                                   \
          ARRAY_LENGTH(((struct profile_frame[]){__VA_ARGS__})))
#define IN(path, name) ((struct profile_frame){.function = (name), .module = (path)})
#define OWN(name) IN("/srv/app", name)
#define LIBC(name) IN("/usr/lib/x86_64-linux-gnu/libc.so.6", name)
#define PACKAGE(name) IN("/usr/bin/redis-server", name)

TEST(the_first_own_frame_is_blamed)
{
    assert_int_equal(BLAME(LIBC("strdup"), OWN("xstrdup"), OWN("parse"), OWN("_start")), 2);
    assert_int_equal(BLAME(OWN("leaky_alloc"), OWN("main"), OWN("_start")), 0);
    assert_int_equal(BLAME(IN("/usr/lib/libz.so", "deflateInit"), OWN("pack"), OWN("_start")), 1);
    assert_int_equal(BLAME(OWN("void std::vector<int>::resize(int)"), OWN("grow()"), OWN(NULL)), 1);
    assert_int_equal(BLAME(PACKAGE(NULL), PACKAGE("zmalloc"), PACKAGE("sdsnew"), PACKAGE(NULL)), 2);
    assert_int_equal(BLAME(OWN(NULL), OWN("std::thread::_M_run()"), LIBC("clone")), 0);
    assert_int_equal(BLAME(LIBC("tzset"), LIBC("exit"), OWN(NULL)), 0);
}

TEST(rusts_global_allocator_is_not_blamed)
{
    static const char *const shims[] = {
        "__rust_alloc",
        "__rg_realloc",
        "__rustc::__rust_alloc_zeroed",
        "app::_::__rust_alloc",
        "<app::Mi as core::alloc::global::GlobalAlloc>::alloc",
        "<app::Counted<A> as core::alloc::global::GlobalAlloc>::alloc_zeroed",
        "app::glue::<impl core::alloc::global::GlobalAlloc for app::Mi>::realloc",
        "core::alloc::global::GlobalAlloc::realloc",
    };
    static const char *const others[] = {
        "app::Arena::alloc",
        "<app::Arena as app::GlobalAlloc>::alloc",
        "app::my__rust_alloc",
        "<app::Arena<dyn core::alloc::global::GlobalAlloc>>::alloc",
    };

    for (size_t i = 0; i < ARRAY_LENGTH(shims); i++)
        assert_int_equal(BLAME(OWN("app::helper"), OWN(shims[i]), OWN("alloc::vec::from_elem"),
                               OWN("app::grow"), OWN("_start")),
                         3);
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        assert_int_equal(BLAME(OWN(others[i]), OWN("app::grow"), OWN("_start")), 0);
}

RUN_TESTS(cmocka_unit_test(rusts_global_allocator_is_not_blamed),
          cmocka_unit_test(symbols_are_demangled), cmocka_unit_test(names_are_shortened),
          cmocka_unit_test(any_name_has_a_short_name),
          cmocka_unit_test(the_first_own_frame_is_blamed))
