/* Symbol names as their authors wrote them. */
#pragma once

/*
 * Demangles C++ and both Rust schemes, and drops symbol versions and the compiler's suffixes
 * (.cold, .constprop.0, .llvm.123). The caller frees the result.
 */
char *demangle_symbol(const char *symbol);
