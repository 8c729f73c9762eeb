; Each field becomes a fragment of the variable, and the one whose sum is deleted is described by its operand.
; passes: sroa, dce
; expect: #dbg_value(i32 %x, !1, !DIExpression(DW_OP_LLVM_fragment, 0, 32)
; expect: #dbg_value(i32 %x, !1, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value, DW_OP_LLVM_fragment, 32, 32)
define i32 @f(i32 %x) !dbg !3 {
  %pair = alloca { i32, i32 }
    #dbg_declare(ptr %pair, !5, !DIExpression(), !7)
  %second = getelementptr i8, ptr %pair, i64 4
  store i32 %x, ptr %pair
  %y = add i32 %x, 1
  store i32 %y, ptr %second
  %unused = load i32, ptr %second
  %r = load i32, ptr %pair
  ret i32 %r
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: null)
!5 = !DILocalVariable(name: "pair", scope: !3, type: !6)
!6 = !DICompositeType(tag: DW_TAG_structure_type, name: "pair", size: 64)
!7 = !DILocation(line: 1, scope: !3)
