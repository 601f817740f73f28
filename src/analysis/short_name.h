/* Function names short enough to read. */
#pragma once

/*
 * Drops template arguments, parameters, return types and qualifiers from a demangled C++ or Rust
 * name, and writes Rust's <Type as Trait>::method as Type::method. The caller frees the result.
 */
char *short_name(const char *function);
