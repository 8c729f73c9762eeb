; expect: #dbg_declare(ptr %slot, !1, !DIExpression(), !2)
; expect: #dbg_value(!DIArgList(i32 %sum, i32 7), !1, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value)
; expect: #dbg_assign(i32 %sum, !1, !DIExpression(), !3, ptr %slot, !DIExpression(), !2)
; expect: #dbg_label(
; expect: #dbg_value(!
; expect: !1 = !DILocalVariable(scope: !0, name: "x", file: !
; expect: !2 = !DILocation(line: 3, column: 9, scope: !0, atomGroup: 2, atomRank: 1)
; expect: !DIEnumerator(value: 18446744073709551615, name: "most", isUnsigned: true)
; expect: !DIEnumerator(value: -1, name: "minus")
define i32 @f(i32 %x) !dbg !4 {
  %slot = alloca i32
    #dbg_declare(ptr %slot, !6, !DIExpression(), !8)
    #dbg_value(!DIArgList(i32 %sum, i32 7), !6, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !8)
  %sum = add i32 %x, 1, !dbg !8
  store i32 %sum, ptr %slot, !DIAssignID !9
    #dbg_assign(i32 %sum, !6, !DIExpression(), !9, ptr %slot, !DIExpression(), !8)
    #dbg_label(!10, !8)
    #dbg_value(!{}, !6, !DIExpression(), !8)
  ret i32 %sum, !dbg !DILocation(line: 4, scope: !4)
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, enums: !{!11})
!1 = !DIFile(filename: "a.c", directory: "", checksumkind: CSK_MD5, checksum: "00112233445566778899aabbccddeeff")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", file: !1, line: 2, type: !5, isLocal: true, unit: !0, keyInstructions: true, flags: DIFlagPrototyped | DIFlagPublic)
!5 = !DISubroutineType(types: !{!7, null})
!6 = !DILocalVariable(name: "x", scope: !4, file: !1, type: !7)
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DILocation(line: 3, column: 9, scope: !4, atomGroup: 2, atomRank: 1)
!9 = distinct !DIAssignID()
!10 = !DILabel(scope: !4, name: "here", file: !1, line: 4)
!11 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "e", elements: !{!12, !13})
!12 = !DIEnumerator(name: "most", value: 18446744073709551615, isUnsigned: true)
!13 = !DIEnumerator(name: "minus", value: -1)
