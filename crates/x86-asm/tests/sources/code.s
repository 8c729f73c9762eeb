	.globl entry
	.type entry, @function
entry:
	.cfi_startproc
	.cfi_personality 0x9b, personality
	.cfi_lsda 0x1b, .Llsda
	pushq %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	MOVQ %RSP, %RBP
	.cfi_def_cfa_register rbp
	.cfi_remember_state
1:	jz 1f
	.skip 125, 0x90
	jnae 1b
1:	jmp 2f
	.skip 300, 0x90
	.cfi_restore_state
2:	jrcxz 2b
	call external
	call external@PLT
	call *external@GOTPCREL(%rip)
	movq external@GOTPCREL(%rip), %rax
	cmpb $1, external+4(%rip)
	movl $external, %eax
	movq $external+8, %rax
	movabsq $external, %rax
	movl external(,%rax,4), %eax
	jmp *(%rax)
	jmp helper
	lock; xaddl %eax, (%rdi)
	lock cmpxchgq %rcx, 8(%rdi)
	rep movsb
	rep stosq %rax, %es:(%rdi)
	rep nop
	imul $5, %eax
	movzbl %ah, %eax
	movslq (%rdi), %rax
	sall $3, (%rax)
	shrq %rax
	cmovnzq %rax, %rbx
	setc %al
	inb (%dx), %al
	int $3
	cmpltsd %xmm1, %xmm0
	vcmpge_oqps %ymm2, %ymm1, %ymm0
	vpcmpltuq %zmm1, %zmm2, %k1
	pclmulhqlqdq %xmm1, %xmm0
	fsubrp %st, %st(1)
	fildq (%rax)
	movq $0xffffffffffffffff, %rax
	andl $0xfffffff0, %eax
	leal (2*4)(%rax,%rbx), %eax
helper:	retq
	.cfi_endproc
	.size entry, . - entry
	.section .gcc_except_table,"a"
.Llsda:	.uleb128 2b - entry
