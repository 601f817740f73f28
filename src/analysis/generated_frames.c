#include "analysis/generated_frames.h"

#include "analysis/short_name.h"
#include "base/text.h"

/* The runtimes' own stubs, by their whole names. The patterns are extended shell patterns. */
static const char stubs[] =
    /* V8 */
    "@(@(Builtin|BytecodeHandler|Stub|Handler|Callback|RegExp|RegExp.?):*"
    /* HotSpot */
    "|Interpreter|Stub[Rr]outines*|* stub|* stubs|* adapters|* handlers|?table chunks|*Blob"
    "|_*_@(Java|blob)|*_Runtime1_stub|C[12] Runtime *|Shared Runtime *|resolve_*_call"
    "|@(wrong_method|wrong_method_abstract|ic_miss|upcall)_stub*|nep_invoker_blob|jni_fast_Get*"
    /* .NET, and the trampolines that CPython has for perf */
    "|stub[ <]*|*::IL_STUB_*|py::*)";

/* Their libraries, by the short names. */
static const char libraries[] = "@(java|javax|jdk|sun|com.sun|System|Internal|Microsoft.Win32).*";
static const char dotnet_imports[] = "Interop[+:]*";

enum ownership generated_frame_ownership(const struct profile_frame *frame)
{
    if (!frame->function)
        return OWNER_RUNTIME;
    if (frame->file)
        return text_starts_with(frame->file, "node:") ? OWNER_RUNTIME
               : strstr(frame->file, "/node_modules/") ||
                       text_starts_with(frame->file, "/usr/share/nodejs/")
                   ? OWNER_PACKAGE
                   : OWNER_USER;

    AUTO_FREE char *name = short_name(frame->function);

    return text_matches(stubs, frame->function) || text_matches(libraries, name) ||
                   text_matches(dotnet_imports, name)
               ? OWNER_RUNTIME
               : OWNER_USER;
}
