	.intel_syntax noprefix
	.set SIZE_OF_ITEM, 8
start:	mov rax, qword ptr [rbx + 4*rcx + 16]
	mov rax, [rcx*4 + rbx - 2*SIZE_OF_ITEM]
	mov eax, DWORD PTR -8[rbp]
	mov eax, [rax + rsp]
	add byte ptr [rip + external], 1
	lea rdi, external[rip]
	mov rax, qword ptr fs:[0x28]
	mov rax, fs:40
	mov eax, offset external
	mov eax, SIZE_OF_ITEM + 1
	mov eax, external
	movsx rax, word ptr [rsi]
	movsxd rax, ecx
	call external@PLT
	call qword ptr [rip + external@GOTPCREL]
	jmp rax
2:	jne 2b
	jmp short start
	rep movsd
	rep movs byte ptr es:[rdi], byte ptr [rsi]
	fsubp st(1), st
	fld tbyte ptr [rax]
	vaddps zmm0 {k1} {z}, zmm1, dword ptr [rax]{1to16}
	vaddps zmm0, zmm1, zmm2, {rz-sae}
	.att_syntax
	movl %eax, %ebx
