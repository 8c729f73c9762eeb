@text = constant [4 x i8] c"abc\00"

declare ptr @malloc(i64)
declare void @free(ptr)

; run: @reads(2) == 99
; run: @reads(4) is undefined: at offset 4 of an object of 4 bytes
; run: @reads(-1) is undefined: at offset -1
define i8 @reads(i64 %offset) {
  %address = getelementptr i8, ptr @text, i64 %offset
  %byte = load i8, ptr %address
  ret i8 %byte
}

; run: @writes(@text) is undefined: a write to a constant
; run: @writes(null) is undefined: through a null pointer
define void @writes(ptr %address) {
  store i8 0, ptr %address
  ret void
}

; run: @misaligned() is undefined: is not aligned to 8
define void @misaligned() {
  %slot = alloca i64, align 4
  store i64 0, ptr %slot, align 8
  ret void
}

; run: @after_free() is undefined: has been freed
define void @after_free() {
  %block = call ptr @malloc(i64 1)
  call void @free(ptr %block)
  store i8 0, ptr %block
  ret void
}

; run: @frees_twice() is undefined: not the start of a live block
define void @frees_twice() {
  %block = call ptr @malloc(i64 1)
  call void @free(ptr %block)
  call void @free(ptr %block)
  ret void
}

; run: @after_lifetime() is undefined: outside of its lifetime
define void @after_lifetime() {
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @llvm.lifetime.end.p0(ptr %slot)
  store i8 0, ptr %slot
  ret void
}

define internal ptr @own_slot() {
  %slot = alloca i8
  ret ptr %slot
}

; run: @after_return() is undefined: has been freed
define void @after_return() {
  %slot = call ptr @own_slot()
  store i8 0, ptr %slot
  ret void
}

; A pointer reaches only the object that it came from, even at another's address. One made from an integer reaches any.
; run: @neighbour(true) == 7
; run: @neighbour(false) is undefined: of an object of 1 bytes
define i8 @neighbour(i1 %by_integer) {
  %first = alloca i8
  %second = alloca i8
  store i8 7, ptr %second
  %from = ptrtoint ptr %first to i64
  %to = ptrtoint ptr %second to i64
  %distance = sub i64 %to, %from
  %moved = getelementptr i8, ptr %first, i64 %distance
  %made = inttoptr i64 %to to ptr
  %address = select i1 %by_integer, ptr %made, ptr %moved
  %byte = load i8, ptr %address
  ret i8 %byte
}

; run: @copies(4)
; run: @copies(3) is undefined: ranges that overlap
define void @copies(i64 %distance) {
  %from = alloca i64
  %to = getelementptr i8, ptr %from, i64 %distance
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 4, i1 false)
  ret void
}
