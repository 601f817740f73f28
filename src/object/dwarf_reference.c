#include "object/dwarf_reference.h"

#include <dwarf.h>

enum {
    /* Corrupt DWARF can refer to itself without end. */
    MAX_REFERENCES = 16
};

static bool resolve(Dwarf_Attribute reference, Dwarf_Die *target)
{
    if (reference.form != DW_FORM_ref_sup4 && reference.form != DW_FORM_ref_sup8)
        return dwarf_formref_die(&reference, target) != NULL;

    Dwarf *supplement = dwarf_getalt(dwarf_cu_getdwarf(reference.cu));
    Dwarf_Word offset;

    /* libdw reads a constant of the same size, and checks that it lies within the unit. */
    reference.form = reference.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
    return supplement && dwarf_formudata(&reference, &offset) == 0 &&
           dwarf_offdie(supplement, offset, target);
}

/* `die` stays as it is if it refers to nothing that can be read. */
static bool step(Dwarf_Die *die)
{
    Dwarf_Attribute reference;
    Dwarf_Die target;

    if ((!dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
         !dwarf_attr(die, DW_AT_specification, &reference)) ||
        !resolve(reference, &target))
        return false;
    *die = target;
    return true;
}

Dwarf_Die dwarf_reference_declaration(Dwarf_Die die)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!step(&die))
            break;
    }
    return die;
}

const char *dwarf_reference_string(Dwarf_Die die, unsigned name)
{
    Dwarf_Attribute attribute;

    for (int i = 0; !dwarf_attr(&die, name, &attribute); i++) {
        if (i == MAX_REFERENCES || !step(&die))
            return NULL;
    }
    return dwarf_formstring(&attribute);
}
