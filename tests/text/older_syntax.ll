; What LLVM 19 to 21 wrote is brought up to date.
; expect: define <2 x i32> @f(ptr captures(none) %p) #0
; expect: #dbg_declare(ptr %slot, !1, !DIExpression(), !2)
; expect: @llvm.masked.load.v2i32.p0(ptr align 8 %p, <2 x i1>
; expect-not: llvm.dbg.declare
; expect: attributes #0 = { memory(argmem: read) }
define <2 x i32> @f(ptr nocapture %p) argmemonly readonly !dbg !3 {
  %slot = alloca i32
  call void @llvm.dbg.declare(metadata ptr %slot, metadata !4, metadata !DIExpression()), !dbg !DILocation(line: 1, scope: !3)
  %lanes = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %p, i32 8, <2 x i1> <i1 true, i1 false>, <2 x i32> poison)
  ret <2 x i32> %lanes
}

declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, i32 immarg, <2 x i1>, <2 x i32>)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), unit: !0)
!4 = !DILocalVariable(name: "x", scope: !3)
