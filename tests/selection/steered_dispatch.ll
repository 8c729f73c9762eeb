; A choice of the next instruction in an interpreter is a branch, and so the dispatch need not wait for it.
; compile: -O2
; expect-not: cmov
; run: @interpret(1, 2) == 10
; run: @interpret(2, 1) == 20
@handlers = internal constant [3 x ptr] [
  ptr blockaddress(@interpret, %compare), ptr blockaddress(@interpret, %less), ptr blockaddress(@interpret, %more)
]
@program = global [8 x i8] c"\00\00\00\01\00\00\00\02"
@distance = global i64 3

define i32 @interpret(i32 %a, i32 %b) {
entry:
  %first = load i8, ptr @program
  %first_place = getelementptr ptr, ptr @handlers, i8 %first
  %first_handler = load ptr, ptr %first_place
  br label %dispatch
compare:
  %is_less = icmp slt i32 %a, %b
  %distance = load i64, ptr @distance
  %step = select i1 %is_less, i64 %distance, i64 7
  %next = getelementptr i8, ptr @program, i64 %step
  %opcode = load i8, ptr %next
  %place = getelementptr ptr, ptr @handlers, i8 %opcode
  %handler = load ptr, ptr %place
  br label %dispatch
dispatch:
  %target = phi ptr [ %first_handler, %entry ], [ %handler, %compare ]
  indirectbr ptr %target, [label %compare, label %less, label %more]
less:
  ret i32 10
more:
  ret i32 20
}
