/* Demangling, short names, and whose code a frame is. */
#include "analysis/folding.h"
#include "analysis/short_name.h"
#include "base/text.h"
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

static char *repeat(const char *start, const char *piece, size_t count, const char *end)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fputs(start, out);
    while (count--)
        fputs(piece, out);
    fputs(end, out);
    return text_buffer_close(&buffer);
}

/* It frees both. NULL expects the name to stay as it is. */
static void assert_demangled(char *symbol, char *expected)
{
    AUTO_FREE char *result = demangle_symbol(symbol);

    assert_string_equal(result, expected ?: symbol);
    free(symbol);
    free(expected);
}

TEST(long_symbols_are_demangled)
{
    assert_demangled(repeat("_ZN", "4shop", 500, "3addEi"), repeat("", "shop::", 500, "add(int)"));
    assert_demangled(repeat("_Z16000", "x", 16000, "v"), repeat("", "x", 16000, "()"));
    assert_demangled(repeat("_ZN", "4shop", 500, "3add17h0123456789abcdefE"),
                     repeat("", "shop::", 500, "add"));
    assert_demangled(repeat("_RINvC4shop3add", "NtC4shop4Cart", 500, "hE"),
                     repeat("shop::add::<", "shop::Cart, ", 500, "u8>"));
}

TEST(very_long_names_are_abbreviated)
{
    AUTO_FREE char *cart = repeat("3000", "x", 3000, "");
    AUTO_FREE char *cxx_start = string_format("_Z3addI4ListI%s", cart);
    AUTO_FREE char *rust_start = string_copy("_RINvC4shop3addINtC4shop4ListFEu");
    AUTO_FREE char *rust_piece = string_format("NtC4shop%s", cart);

    assert_demangled(repeat(cxx_start, "S1_", 100, "EiEvl"),
                     string_copy("void add<List<...>, int>(long)"));
    assert_demangled(repeat(rust_start, rust_piece, 10, "EhE"),
                     string_copy("shop::add::<shop::List<...>, u8>"));
    /* The bracket of operator< has no partner. */
    AUTO_FREE char *operator_start = string_format("_ZltI4ListI%s", cart);
    assert_demangled(repeat(operator_start, "S1_", 100, "EiEvl"), NULL);
}

/* Each type is a function of the one before, twice over, so the last has 2^35 parts. */
static char *doubling_types(const char *start)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fprintf(out, "%sFv1AFS_S_E", start);
    for (size_t i = 0; digits[i + 1]; i++)
        fprintf(out, "FS%c_S%c_E", digits[i], digits[i]);
    fputs("E", out);
    return text_buffer_close(&buffer);
}

TEST(hostile_symbols_stay_mangled)
{
    static const char *const nestings[] = {"P", "F", "1AI", "A_", "M", "Dp", "DTng", "Z1f", "U1x"};

    for (size_t i = 0; i < ARRAY_LENGTH(nestings); i++) {
        for (size_t length = 1000; length < 200000; length *= 2)
            assert_demangled(repeat("_Z1f", nestings[i], length / strlen(nestings[i]), "?"), NULL);
    }
    assert_demangled(repeat("_Z1fIX", "ng", 32000, "Li1EEEvv"), NULL);
    assert_demangled(repeat("_Z1fI", "J", 65000, ""), NULL);
    assert_demangled(repeat("_Z1fIiEv", "1AIRT_E", 9000, ""), NULL);
    assert_demangled(repeat("_RINvC1a1b", "R", 65000, "hE"), NULL);
    assert_demangled(repeat("_R", "Nv", 32000, "C1a"), NULL);
    assert_demangled(string_copy("_RINvC1a1bB7_E"), NULL);
    assert_demangled(doubling_types("_Z1f"), NULL);
    /* These two print nothing while they search for a pack, or count 62^10 lifetimes. */
    assert_demangled(doubling_types("_Z1fDp"), NULL);
    assert_demangled(string_copy("_RNvMINtC1a1bFGzzzzzzzzzz_EuEh1f"), NULL);
    assert_demangled(string_copy("_Z1fv"), string_copy("f()"));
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
        {"login.<locals>.<genexpr>", "login.<locals>.<genexpr>"},
        {"<module>", "<module>"},
        {"java.lang.String[] shop.Cart.<init>(int, long[])", "shop.Cart.<init>"},
        {"main.(*store).keep", "main.(*store).keep"},
        {"main.first[go.shape.struct { a int }]", "main.first[go.shape.struct { a int }]"},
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
    static const char *const pieces[] = {"<",        ">",  "(",     ")", " ", "::", " as ",
                                         "operator", "->", "[abi:", "x", "&", "."};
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

RUN_TESTS(cmocka_unit_test(long_symbols_are_demangled),
          cmocka_unit_test(very_long_names_are_abbreviated),
          cmocka_unit_test(hostile_symbols_stay_mangled),
          cmocka_unit_test(rusts_global_allocator_is_not_blamed),
          cmocka_unit_test(symbols_are_demangled), cmocka_unit_test(names_are_shortened),
          cmocka_unit_test(any_name_has_a_short_name),
          cmocka_unit_test(the_first_own_frame_is_blamed))
