; Unoptimized code keeps its values across such assembly, and its labels and macros from one text to the next.
; only: native
; run: @across(5, 7) == 47
; run: @skips(3) == 4
; run: @then_vectors(9) == 18
define i32 @across(i32 %a, i32 %b) {
  %product = mul i32 %a, %b
  %sum = add i32 %a, %b
  call void asm sideeffect ".p2align 5; pause", "~{memory},~{dirflag},~{fpsr},~{flags}"()
  %less = icmp ult i32 %a, %b
  call void asm sideeffect "cmp %eax, %eax", "~{cc}"()
  br i1 %less, label %yes, label %no
yes:
  %result = add i32 %product, %sum
  ret i32 %result
no:
  ret i32 0
}

define i32 @skips(i32 %a) noinline {
  call void asm sideeffect ".macro stop; ud2; .endm; jmp 1f", ""()
  call void asm sideeffect "stop; 1:", ""()
  %next = add i32 %a, 1
  ret i32 %next
}

; The one-walk generator gives up after it has assembled the label, which must not then count as defined twice.
define i32 @then_vectors(i32 %a) noinline {
  call void asm sideeffect "named_once: nop", ""()
  %one = insertelement <4 x i32> zeroinitializer, i32 %a, i32 1
  %twice = add <4 x i32> %one, %one
  %lane = extractelement <4 x i32> %twice, i32 1
  ret i32 %lane
}
