/* How the parts of a run tell the user something. cli/ supplies the function that prints it. */
#pragma once

/* It gets one line, without its newline. Any thread may call it. */
typedef void say_function(const char *format, ...) __attribute__((format(printf, 1, 2)));
