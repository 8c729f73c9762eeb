@data = global [8 x i32] [i32 1, i32 -2, i32 3, i32 -4, i32 5, i32 -6, i32 7, i32 -8], align 16

define <vscale x 4 x i32> @twice(<vscale x 4 x i32> %v) noinline {
  %r = shl <vscale x 4 x i32> %v, splat (i32 1)
  ret <vscale x 4 x i32> %r
}

; run: @clamped_sum(-1) == 20
define i32 @clamped_sum(i32 %x) {
  %slot = alloca <vscale x 4 x i32>
  %next = getelementptr <vscale x 4 x i32>, ptr @data, i64 1
  %v = load <vscale x 4 x i32>, ptr %next
  %first = insertelement <vscale x 4 x i32> poison, i32 %x, i64 0
  %all = shufflevector <vscale x 4 x i32> %first, <vscale x 4 x i32> poison, <vscale x 4 x i32> zeroinitializer
  %is_low = icmp slt <vscale x 4 x i32> %v, %all
  %clamped = select <vscale x 4 x i1> %is_low, <vscale x 4 x i32> %all, <vscale x 4 x i32> %v
  %doubled = call <vscale x 4 x i32> @twice(<vscale x 4 x i32> %clamped)
  store <vscale x 4 x i32> %doubled, ptr %slot
  %bits = load <vscale x 2 x i64>, ptr %slot
  %back = bitcast <vscale x 2 x i64> %bits to <vscale x 4 x i32>
  %r = call i32 @llvm.vector.reduce.add.nxv4i32(<vscale x 4 x i32> %back)
  ret i32 %r
}
