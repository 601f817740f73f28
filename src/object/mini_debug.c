#include "object/mini_debug.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/budget.h"
#include "object/elf_allowance.h"
#include "object/elf_content.h"
#include "object/elf_file.h"

enum {
    /* Enough for `xz -9`. No more of the dictionary is touched than has been inflated. */
    MAX_DECODER_BYTES = 80 << 20,
    PIECE_BYTES = 1 << 16,
};

/* Returns 0, or a cause for debug_access_refuse. */
static int inflate_into(int file, const struct elf_content *packed, uint64_t allowance)
{
    unsigned char piece[PIECE_BYTES];
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    int cause = 0;

    stream.next_in = packed->bytes;
    stream.avail_in = packed->size;
    while (status == LZMA_OK && !cause) {
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = lzma_code(&stream, LZMA_FINISH);

        size_t length = sizeof(piece) - stream.avail_out;
        /* The file does not count as resident, and libelf will copy its tables. */
        if (stream.total_out > allowance || status == LZMA_MEMLIMIT_ERROR)
            cause = EFBIG;
        else if (status == LZMA_MEM_ERROR || !budget_can_afford(2 * stream.total_out))
            cause = ENOMEM;
        else if (write(file, piece, length) != (ssize_t)length)
            cause = ENOBUFS;
    }
    lzma_end(&stream);
    return cause ?: status == LZMA_STREAM_END ? 0 : EBADMSG;
}

/* Has libelf read the symbols and their names now, so that the descriptor may be closed. */
static bool load_symbols(Elf *elf)
{
    bool has_symbols = false;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
            has_symbols |= elf_getdata(section, NULL) && elf_strptr(elf, header.sh_link, 0);
    }
    return elf_cntl(elf, ELF_C_FDDONE) == 0 && has_symbols;
}

/* The inner file gets no allowance of its own, or compression could be nested to multiply it. */
static int unpack(Elf *elf, Elf_Scn *section, uint64_t allowance, Elf **inner)
{
    AUTO_CLOSE int file = memfd_create("symbols", MFD_CLOEXEC);
    struct elf_content packed;
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED)
        return EBADMSG;
    if (header.sh_size > allowance)
        return EFBIG;
    if (file < 0)
        return ENOBUFS;
    if (!budget_can_afford(header.sh_size))
        return ENOMEM;

    int cause = elf_content_read(elf, section, allowance, &packed)
                    ? inflate_into(file, &packed, allowance)
                    : EBADMSG;
    elf_content_free(&packed);
    if (cause)
        return cause;
    *inner = elf_file_open_within(file, allowance);
    return *inner && load_symbols(*inner) ? 0 : EBADMSG;
}

Elf *mini_debug_open(struct debug_access *access, Elf *elf, int descriptor)
{
    Elf_Scn *section = elf_file_section(elf, ".gnu_debugdata");
    Elf *inner = NULL;
    int cause = section ? unpack(elf, section, elf_allowance(descriptor), &inner) : 0;

    if (!cause)
        return inner;
    if (access)
        debug_access_refuse(access, "its MiniDebugInfo (.gnu_debugdata)", cause);
    elf_end(inner);
    return NULL;
}
