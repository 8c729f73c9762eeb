; After a second return the slot has escaped, so @other may read the first store.
; passes: dse
; expect: store i32 1
declare void @other()
declare void @take(ptr)

define void @f(ptr %buffer) {
  %slot = alloca i32
  %round = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  store i32 1, ptr %slot
  call void @other()
  store i32 2, ptr %slot
  call void @take(ptr %slot)
  ret void
}
