/* Symbol names as their authors wrote them. */
#pragma once

/*
 * Demangles C++ and both Rust schemes, and drops symbol versions and the compiler's suffixes
 * (.cold, .constprop.0, .llvm.123). A result that would be very long has nested template
 * arguments as <...>. A name that takes too much time or stack stays mangled. The caller frees the
 * result.
 */
char *demangle_symbol(const char *symbol);
