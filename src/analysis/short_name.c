#include "analysis/short_name.h"

#include <ctype.h>

#include "base/text.h"
#include "base/vector.h"

typedef VECTOR(char) name_buffer;

static const char anonymous[] = "(anonymous namespace)";

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of an operator's name at `at`, whose brackets and spaces are part of the name. */
static size_t operator_length(const char *start, const char *at)
{
    static const char keyword[] = "operator";
    static const char *const symbols[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                          ">>", "<=", ">=",  "->",  "<",   ">"};
    size_t length = sizeof(keyword) - 1;

    if (!text_starts_with(at, keyword) || (at > start && is_word_character(at[-1])) ||
        is_word_character(at[length]))
        return 0;
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++) {
        if (text_starts_with(at + length, symbols[i]))
            return length + strlen(symbols[i]);
    }
    return length + strcspn(at + length, "(<");
}

/* The position after the bracket that closes the one at `at`. */
static const char *skip_group(const char *at)
{
    const char *start = at;
    char open = *at;
    char close = (char)(open == '<' ? '>' : open == '(' ? ')' : ']');

    for (size_t depth = 0; *at; at++) {
        size_t name_length = operator_length(start, at);

        if (name_length)
            at += name_length - 1;
        else if (text_starts_with(at, "->"))
            at++;
        else if (*at == open)
            depth++;
        else if (*at == close && --depth == 0)
            return at + 1;
    }
    return at;
}

static bool ends_with_separator(const name_buffer *name)
{
    return name->count >= 2 && memcmp(name->items + name->count - 2, "::", 2) == 0;
}

static void append_plain(name_buffer *name, const char *at, const char *end)
{
    const char *start = at;
    bool past_parameters = false;

    while (at < end) {
        size_t kept =
            text_starts_with(at, anonymous) ? strlen(anonymous) : operator_length(start, at);

        /* Java's constructors are <init> and <clinit>. */
        if (text_starts_with(at, ".<"))
            kept = (size_t)(skip_group(at + 1) - at);
        if (kept) {
            vector_append(name, at, kept);
            at += kept;
            at += text_starts_with(at, " <");
        } else if (*at == '<' || *at == '(' || text_starts_with(at, "[abi:")) {
            if (*at == '<' && ends_with_separator(name))
                name->count -= 2;
            /* "decltype (...)" is a return type, and has a space before its bracket. */
            past_parameters |= *at == '(' && at > start && at[-1] != ' ';
            at = skip_group(at);
        } else if (*at == ' ' && past_parameters) {
            at += 1 + strspn(at + 1, "abcdefghijklmnopqrstuvwxyz&"); /* const, volatile, && */
        } else if (*at == ' ') {
            name->count = 0; /* what came before was a return type */
            at++;
        } else {
            vector_push(name, *at++);
        }
    }
}

static const char *find_outside_groups(const char *at, const char *end, const char *text)
{
    while (at < end && !text_starts_with(at, text))
        at = *at == '<' ? skip_group(at) : at + 1;
    return at < end ? at : NULL;
}

/* For <Type as Trait>, the type if it has a path, and else the trait. Returns the rest. */
static const char *append_rust_owner(name_buffer *name, const char *function)
{
    const char *rest = skip_group(function);
    const char *end = rest - 1;
    const char *as = find_outside_groups(function + 1, end, " as ");
    const char *type = function + 1 + strspn(function + 1, "&*");
    const char *type_end = as ? as : end;

    if (is_word_character(*type) && find_outside_groups(type, type_end, "::")) {
        append_plain(name, type, type_end);
    } else if (as) {
        append_plain(name, as + strlen(" as "), end);
    } else {
        /* Only the standard library can add methods to a primitive type. */
        const char *owner = *type == '[' ? "core::slice" : "core::";

        vector_append(name, owner, strlen(owner));
        if (*type != '[')
            append_plain(name, type, type_end);
    }
    return rest;
}

static char *shorten(const char *function)
{
    name_buffer name = {0};
    const char *rest =
        function[0] == '<' && function[1] ? append_rust_owner(&name, function) : function;

    append_plain(&name, rest, rest + strlen(rest));
    if (!name.count)
        vector_append(&name, function, strlen(function));
    vector_push(&name, '\0');
    return name.items;
}

/* A symbol can be any bytes, and one that no demangler has written is left alone. */
char *short_name(const char *function)
{
    bool is_demangled = *function == '<' ? strstr(function, ">::") != NULL
                                         : strpbrk(function, "<([") || strstr(function, "::");
    bool is_go = strstr(function, ".(") || strstr(function, "[go.shape.");

    return is_demangled && !is_go ? shorten(function) : string_copy(function);
}
