#include "object/function_extents.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/word_map.h"

/* What a common entry says about the entries of the functions that refer to it. */
struct common_entry {
    uint64_t key; /* its offset plus one */
    bool is_understood;
    bool has_handlers;
};

/* Every compiler gives a function as two words: its distance from the first, and its size. */
static void read_common(struct common_entry *common, const Dwarf_CIE *entry)
{
    size_t size = entry->augmentation_data_size;

    common->is_understood =
        strchr(entry->augmentation, 'R') && entry->augmentation_data && size &&
        entry->augmentation_data[size - 1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    common->has_handlers = strchr(entry->augmentation, 'L') != NULL;
}

static void add_function(struct function_extents *extents, const struct common_entry *common,
                         const Dwarf_FDE *entry, uint64_t address)
{
    int32_t words[2];

    if (!common || !common->is_understood || entry->end - entry->start < (ptrdiff_t)sizeof(words))
        return;
    memcpy(words, entry->start, sizeof(words));

    uint64_t start = address + (uint64_t)(int64_t)words[0];
    struct span function = {start, start + (uint32_t)words[1]};

    if (function.end <= function.start)
        return;
    vector_push(&extents->all, function);
    if (common->has_handlers)
        vector_push(&extents->with_handlers, function);
}

struct function_extents function_extents_read(Elf *elf)
{
    Elf_Scn *section = elf_file_section(elf, ".eh_frame");
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    const unsigned char *identity = data ? (const unsigned char *)elf_getident(elf, NULL) : NULL;
    uint64_t base = elf_file_section_extent(elf, ".eh_frame").start;
    WORD_MAP(struct common_entry) commons = {0};
    struct function_extents extents = {0};
    Dwarf_CFI_Entry entry;

    for (Dwarf_Off offset = 0, next;
         identity && data->d_buf &&
         dwarf_next_cfi(identity, data, true, offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry))
            read_common(word_map_obtain(&commons, offset + 1), &entry.cie);
        else if (entry.fde.CIE_pointer < offset)
            add_function(&extents, word_map_find(&commons, entry.fde.CIE_pointer + 1), &entry.fde,
                         base + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf));
    }
    span_list_merge(&extents.all);
    span_list_merge(&extents.with_handlers);
    word_map_free(&commons);
    return extents;
}

void function_extents_free(struct function_extents *extents)
{
    vector_free(&extents->all);
    vector_free(&extents->with_handlers);
}
