declare i32 @personality(...)
declare fastcc float @callee(i32)

; Values and blocks are used before they are defined, and the blocks keep the order of the text.
; expect: define i32 @forward(i32 %0)
; expect: br label %later
; expect: earlier:
; expect: add nuw nsw i32 %late, 1
; expect: later:
define i32 @forward(i32) {
  br label %later
earlier:
  %sum = add nsw nuw i32 %late, 1
  ret i32 %sum
later:
  %late = or disjoint i32 %0, 1
  br label %earlier
}

; expect: alloca inalloca i64, i8 %n, align 8
; expect: load atomic volatile i32, ptr %p syncscope("singlethread") acquire, align 4
; expect: cmpxchg weak ptr %p, i32 0, i32 %v syncscope("agent") acq_rel monotonic, align 4
; expect: atomicrmw volatile fmax ptr %p, double 1.000000e+00 seq_cst, align 8
; expect: fence release
; expect: getelementptr nusw nuw { i8, [4 x i8] }, <2 x ptr> %ps, i64 1, i32 1, <2 x i8> <i8 0, i8 1>
define void @memory(ptr %p, <2 x ptr> %ps, i8 %n) {
  %slot = alloca inalloca i64, i8 %n
  %v = load atomic volatile i32, ptr %p syncscope("singlethread") acquire, align 4
  %pair = cmpxchg weak ptr %p, i32 0, i32 %v syncscope("agent") acq_rel monotonic
  %old = atomicrmw volatile fmax ptr %p, double 1.0 seq_cst
  fence release
  %lanes = getelementptr nusw nuw { i8, [4 x i8] }, <2 x ptr> %ps, i64 1, i32 1, <2 x i8> <i8 0, i8 1>
  ret void
}

; expect: notail call nnan arcp fastcc float @callee(i32 inreg 1) #0 [ "tag"(i32 %x, metadata !"text"), "empty"() ]
; expect: tail call fast float @llvm.sqrt.f32(float %f)
; expect: fcmp nsz uno float %root, 0.000000e+00
; expect: callbr i32 asm sideeffect inteldialect "jmp ${2:l}", "=r,r,!i"(i32 %x)
; expect: to label %next [label %next]
define void @calls(i32 %x) {
  %f = notail call nnan arcp fastcc float @callee(i32 inreg 1) cold [ "tag"(i32 %x, metadata !"text"), "empty"() ]
  %root = tail call fast float @llvm.sqrt(float %f)
  %nan = fcmp nsz uno float %root, 0.0
  %out = callbr i32 asm sideeffect inteldialect "jmp ${2:l}", "=r,r,!i"(i32 %x) to label %next [label %next]
next:
  ret void
}

; expect: musttail call void (i32, ...) @forwards(i32 %x, ...)
define void @forwards(i32 %x, ...) {
  musttail call void (i32, ...) @forwards(i32 %x, ...)
  ret void
}

; expect: catchswitch within none [label %handler] unwind label %cleanup
; expect: catchpad within %switch [ptr null, i32 64]
; expect: catchret from %catch to label %done
; expect: cleanupret from %pad unwind to caller
define void @funclets() personality ptr @personality {
  invoke void @calls(i32 0) to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup
handler:
  %catch = catchpad within %switch [ptr null, i32 64]
  catchret from %catch to label %done
cleanup:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller
done:
  ret void
}
; expect: declare float @llvm.sqrt.f32(float)
