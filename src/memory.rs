//! `memcpy`, `memmove` and `memcmp` for the static x86-64 binary, in place of musl's.
//!
//! musl copies with string instructions, which take long to start, and compares byte by byte. A
//! record is copied and compared several times, in pieces of tens of bytes, for which these are
//! several times as fast. They are assembly because Rust compiles a copy into a call of `memcpy`.
//! They use only SSE2, which every x86-64 has, and touch no byte outside their arguments.

#![expect(unsafe_code, reason = "see the module's description")]

std::arch::global_asm!(
    ".pushsection .text.kajaq_memory, \"ax\", @progbits",
    // Every path loads both ends of the source before it stores anything, so the two may overlap.
    ".p2align 5
    .globl kajaq_memmove
    .type kajaq_memmove, @function
    kajaq_memmove:
        mov rax, rdi
        cmp rdx, 16
        jb .Lunder_16
        movups xmm0, [rsi]
        movups xmm1, [rsi + rdx - 16]
        cmp rdx, 32
        jbe .Lstore_16_at_each_end
        movups xmm2, [rsi + 16]
        movups xmm3, [rsi + rdx - 32]
        cmp rdx, 64
        jbe .Lstore_32_at_each_end
        movups xmm4, [rsi + 32]
        movups xmm5, [rsi + 48]
        movups xmm6, [rsi + rdx - 48]
        movups xmm7, [rsi + rdx - 64]
        cmp rdx, 128
        jbe .Lstore_64_at_each_end",
    // The middle goes in blocks of 64, from its end if the target starts within the source.
    "   lea r8, [rdx - 65]
        shr r8, 6
        mov ecx, 64
        mov r9, rcx
        mov r10, rdi
        sub r10, rsi
        cmp r10, rdx
        jae .Lblock
        lea rcx, [rdx - 128]
        neg r9
    .Lblock:
        movups xmm8, [rsi + rcx]
        movups xmm9, [rsi + rcx + 16]
        movups xmm10, [rsi + rcx + 32]
        movups xmm11, [rsi + rcx + 48]
        movups [rdi + rcx], xmm8
        movups [rdi + rcx + 16], xmm9
        movups [rdi + rcx + 32], xmm10
        movups [rdi + rcx + 48], xmm11
        add rcx, r9
        dec r8
        jnz .Lblock
    .Lstore_64_at_each_end:
        movups [rdi + 32], xmm4
        movups [rdi + 48], xmm5
        movups [rdi + rdx - 48], xmm6
        movups [rdi + rdx - 64], xmm7
    .Lstore_32_at_each_end:
        movups [rdi + 16], xmm2
        movups [rdi + rdx - 32], xmm3
    .Lstore_16_at_each_end:
        movups [rdi], xmm0
        movups [rdi + rdx - 16], xmm1
        ret
    .Lunder_16:
        cmp edx, 8
        jb .Lunder_8
        mov rcx, [rsi]
        mov rsi, [rsi + rdx - 8]
        mov [rdi], rcx
        mov [rdi + rdx - 8], rsi
        ret
    .Lunder_8:
        cmp edx, 4
        jb .Lunder_4
        mov ecx, [rsi]
        mov esi, [rsi + rdx - 4]
        mov [rdi], ecx
        mov [rdi + rdx - 4], esi
        ret
    .Lunder_4:
        test edx, edx
        jz .Lmoved
        mov r8d, edx
        shr r8d, 1
        movzx ecx, byte ptr [rsi]
        movzx r9d, byte ptr [rsi + r8]
        movzx esi, byte ptr [rsi + rdx - 1]
        mov [rdi], cl
        mov [rdi + r8], r9b
        mov [rdi + rdx - 1], sil
    .Lmoved:
        ret
    .size kajaq_memmove, . - kajaq_memmove",
    // The last vector ends with the arguments, and so may overlap the one before.
    ".p2align 5
    .globl kajaq_memcmp
    .type kajaq_memcmp, @function
    kajaq_memcmp:
        xor eax, eax
        xor ecx, ecx
        cmp rdx, 16
        jb .Lnext_byte
        lea r8, [rdx - 16]
    .Lnext_vector:
        cmp rcx, r8
        cmova rcx, r8
        movups xmm0, [rdi + rcx]
        movups xmm1, [rsi + rcx]
        pcmpeqb xmm0, xmm1
        pmovmskb eax, xmm0
        xor eax, 0xffff
        jnz .Lvectors_differ
        add rcx, 16
        cmp rcx, rdx
        jb .Lnext_vector
        ret
    .Lvectors_differ:
        bsf eax, eax
        add rcx, rax
    .Lnext_byte:
        cmp rcx, rdx
        jae .Lcompared
        movzx eax, byte ptr [rdi + rcx]
        movzx r8d, byte ptr [rsi + rcx]
        inc rcx
        sub eax, r8d
        jz .Lnext_byte
    .Lcompared:
        ret
    .size kajaq_memcmp, . - kajaq_memcmp",
    ".popsection",
    // The tests call them by their own names, beside glibc's.
    #[cfg(target_env = "musl")]
    ".globl memcpy, memmove, memcmp, bcmp
    .set memcpy, kajaq_memmove
    .set memmove, kajaq_memmove
    .set memcmp, kajaq_memcmp
    .set bcmp, kajaq_memcmp",
);
