; Code from another compiler finds the destroying function and the promise by the size of a pointer.
; passes: -O2
; expect: @destroy
; expect: i32 4
; expect: @promise
; expect: i32 8
target triple = "wasm32-unknown-wasi"

define void @destroy(ptr %handle) {
  call void @llvm.coro.destroy(ptr %handle)
  ret void
}

define ptr @promise(ptr %handle) {
  %promise = call ptr @llvm.coro.promise(ptr %handle, i32 4, i1 false)
  ret ptr %promise
}
