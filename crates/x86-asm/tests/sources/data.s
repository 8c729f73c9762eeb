# Data, expressions and symbols.
	.data
	.globl table, chosen
	.type table, @object
table:	.byte 1, -1, 'a', '\n', 0b101, 017, 0xff
	.short 1 + 2 * 3, 1 | 2 + 4, -7 / 2, 7 % 4, 1 << 4, ~0
	.long 3 < 4, 3 == 4, !0, 1 && 2, (1 + 2) * 3
	.quad table, table + 8, elsewhere - 4, end - table, (end - table) / 2, . - table
	.long elsewhere - ., local_text - .
	.octa 0x0123456789abcdef0011223344556677
	.ascii "a;b#c\"\\", "\x41\101\t"
	.asciz "one", "two"  /* a comment
	over two lines */
	.float 1.5, -2e10
	.double 0.1
	.balign 16, 0xaa
	.fill 3, 4, 0x11223344
	.zero 5
	.skip 2, 7
	.uleb128 300, end - table
	.sleb128 -300, table - end
	.p2align 3,,2
1:	.byte 1
	.org 1b + 9, 3
count = 3
	.set count, count * 2
	.byte count, later
	.equ later, 9
end:	.size table, end - table
	.set chosen, table + 4
	.weak optional
	.hidden optional
	.quad optional
"odd name": .quad "odd name"
	.comm shared, 24, 8
	.symver old, old@VERSION_1
	.quad old

	.section .rodata.str1.1,"aMS",@progbits,1
.Lfirst: .asciz "first"
.Lsecond: .asciz "second"
	.section .tbss,"awT",@nobits
counter: .zero 8
	.pushsection .text.grouped,"axG",@progbits,grouped,comdat
	.weak grouped
grouped: ret
	.popsection
	.zero 4
	.section .init_array,"aw"
	.quad local_text
	.text
local_text:
	lea .Lsecond(%rip), %rax
	mov %fs:counter@tpoff, %rax
	mov counter@gottpoff(%rip), %rax
	.previous
	.quad 0
