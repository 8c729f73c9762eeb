# What LLVM 22's objects and run-time library expect of a C library, and Debian's wasi-libc lacks.

# The tag of the exception that longjmp throws.
	.tagtype __c_longjmp i32
	.weak __c_longjmp
__c_longjmp:

	.weak __stack_chk_fail
	.type __stack_chk_fail,@function
__stack_chk_fail:
	.functype __stack_chk_fail () -> ()
	unreachable
	end_function

	.section .data.__stack_chk_guard,"",@
	.weak __stack_chk_guard
	.p2align 2
__stack_chk_guard:
	.int32 0x0d0aff00
	.size __stack_chk_guard, 4
