; only: native
@format = constant [11 x i8] c"%d %.0f %d\00"
declare i32 @snprintf(ptr, i64, ptr, ...)

define win64cc double @positions(i32 %a, double %b, i64 %c, float %d, i32 %e) noinline {
  %x = sitofp i32 %e to double
  %y = fpext float %d to double
  %sum = fadd double %x, %b
  %r = fmul double %sum, %y
  ret double %r
}

; run: @windows(1, 2.0, 3, 4.0, 5) == 28.0
define double @windows(i32 %a, double %b, i64 %c, float %d, i32 %e) {
  %r = call win64cc double @positions(i32 %a, double %b, i64 %c, float %d, i32 %e)
  ret double %r
}

define win64cc double @second_unnamed(i32 %n, ...) noinline {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %first = load ptr, ptr %list
  %second = getelementptr i64, ptr %first, i64 1
  %r = load double, ptr %second
  ret double %r
}

; run: @windows_variadic(2.5) == 2.5
define double @windows_variadic(double %x) {
  %r = call win64cc double (i32, ...) @second_unnamed(i32 2, i64 7, double %x)
  ret double %r
}

define preserve_mostcc void @busy() noinline {
  call void asm sideeffect "xor %esi, %esi", "~{rsi}"()
  ret void
}

; run: @preserved(77) == 77
define i64 @preserved(i64 %x) {
  %r = call i64 asm sideeffect "sub $$128, %rsp; call ${2:P}; add $$128, %rsp", "={rsi},0,X,~{rax},~{r11}"(i64 %x, ptr @busy)
  ret i64 %r
}

define i32 @forward(ptr %to, i64 %size, ptr %text, ...) noinline {
  call void asm sideeffect "xor %ecx, %ecx; xor %eax, %eax; xorps %xmm0, %xmm0", "~{rcx},~{rax},~{xmm0}"()
  %r = musttail call i32 (ptr, i64, ptr, ...) @snprintf(ptr %to, i64 %size, ptr %text, ...)
  ret i32 %r
}

; run: @forwarded(123, 1000.0) == 10
define i32 @forwarded(i32 %x, double %y) {
  %r = call i32 (ptr, i64, ptr, ...) @forward(ptr null, i64 0, ptr @format, i32 %x, double %y, i32 5)
  ret i32 %r
}
