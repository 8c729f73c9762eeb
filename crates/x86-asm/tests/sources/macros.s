	.macro save reg:req, offset=8
	mov \reg, \offset(%rsp)
	.endm
	.macro countdown n
	.if \n == 0
	.exitm
	.endif
	.byte \n
	countdown (\n-1)
	.endm
	.macro words first, rest:vararg
label_\first\():	.short \rest
	.endm
	.macro spin
.Lspin\@: pause
	jne .Lspin\@
	.endm

	save %rax
	save %rbx 16
	save offset=24, reg=%rcx
	spin; spin
	.irp reg, r8, r9, r10
	push %\reg
	.endr
	.irpc digit, 123
	pxor %xmm\digit, %xmm\digit
	.endr
	.data
	countdown 4
	words one, 1, 2, 3
	.set i, 0
	.rept 3
	.rept 2
	.long i
	.endr
	.set i, i + 1
	.endr
	.ifdef missing
	.error "not reached"
	.elseif i == 3
	.ifc a,b
	.byte 1
	.else
	.byte 2
	.endif
	.else
	.byte 3
	.endif
	.ifnb i
	.byte 4
	.endif
