; compile: -O2
; expect: .note.gnu.property
; expect: marked:
; expect: endbr64
; expect: setjmp
; expect: endbr64
; expect: notrack call
; expect: endbr64
; expect: unmarked:
; expect-not: endbr64
; expect: notrack jmp
declare i32 @setjmp(ptr) returns_twice
declare i32 @personality(...)
declare void @use(i32)

define void @marked(ptr %buffer, ptr %target) personality ptr @personality {
  call i32 @setjmp(ptr %buffer)
  invoke void %target() nocf_check to label %done unwind label %pad
done:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @use(i32 0)
  resume { ptr, i32 } %exception
}

define void @unmarked(i32 %case, ptr %p) nocf_check {
  switch i32 %case, label %done [ i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e ]
a:
  store i8 1, ptr %p
  ret void
b:
  store i16 1, ptr %p
  ret void
c:
  store i32 1, ptr %p
  ret void
d:
  store i64 1, ptr %p
  ret void
e:
  call void @use(i32 1)
  ret void
done:
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
