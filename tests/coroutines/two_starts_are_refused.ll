; passes: -O0
; error: exactly one `llvm.coro.begin`
define void @twice(ptr %memory) presplitcoroutine {
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  call ptr @llvm.coro.begin(token %id, ptr %memory)
  call ptr @llvm.coro.begin(token %id, ptr %memory)
  ret void
}

declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
