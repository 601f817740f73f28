/* The two ways into the spliced gate. Its C code uses no vector register, so those need no saving.
 */
#include "arch/gate_support.h"
#include "arch/x86_64/stub_layout.h"
#include "wire/spliced_layout.h"

#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

/* clang-format off */
__asm__(".text\n"
        ".macro save name\n"
        "    push %\\name\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .cfi_rel_offset \\name, 0\n"
        ".endm\n"

        /* This leaves the saved words at rbp, and the stack aligned for a call. */
        ".macro save_all\n"
        "    pushfq\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp\n"
        "    save \\name\n"
        "    .endr\n"
        "    push %rsp\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .irp name, rbx, rdx, rcx, rax\n"
        "    save \\name\n"
        "    .endr\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register rbp\n"
        "    and $-16, %rsp\n"
        "    cld\n"
        ".endm\n"

        /* The word of rsp goes into rbp first, and is then overwritten. */
        ".macro restore_all_and_return\n"
        "    mov %rbp, %rsp\n"
        "    .irp name, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "    pop %\\name\n"
        "    .endr\n"
        "    popfq\n"
        "    ret\n"
        ".endm\n"

        ".set return_address, 8 * (" TEXT(STUB_SAVED_WORDS) " - 1)\n"

        ".globl spliced_entry\n"
        ".hidden spliced_entry\n"
        "spliced_entry:\n"
        ".cfi_startproc\n"
        "    save_all\n"
        "    mov %rbp, %rdi\n"
        "    mov return_address(%rbp), %rsi\n"
        "    add $" TEXT(STUB_SITE_OFFSET) ", %rsi\n"
        "    call spliced_enter\n"
        "    test %al, %al\n"
        "    jz 1f\n"
        "    addq $" TEXT(STUB_RESUME_BYTES) ", return_address(%rbp)\n"
        "1:  restore_all_and_return\n"
        ".cfi_endproc\n"

        /* Each call below pushes its own end to where the awaited call's return address was. */
        "returned:\n"
        ".cfi_startproc\n"
        "    save_all\n"
        "    lea return_address(%rbp), %rdi\n"
        "    mov %rax, %rsi\n"
        "    lea spliced_returns(%rip), %rax\n"
        "    mov (%rdi), %rdx\n"
        "    sub %rax, %rdx\n"
        "    shr $3, %rdx\n"
        "    call spliced_leave\n"
        "    restore_all_and_return\n"
        ".cfi_endproc\n"

        ".balign 8\n"
        ".globl spliced_returns\n"
        ".hidden spliced_returns\n"
        "spliced_returns:\n"
        ".rept " TEXT(SPLICED_MAX_AWAITED) "\n"
        "    call returned\n"
        "    .short " TEXT(ARCH_SPLICED_RETURN_MARK) " & 0xffff\n"
        "    .byte " TEXT(ARCH_SPLICED_RETURN_MARK) " >> 16\n"
        ".endr\n");
/* clang-format on */
