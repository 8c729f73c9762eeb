; Bytes that are assembled into a word, or stored from one, are one access.
; compile: -O2
; expect: read_big_endian:
; expect: bswap
; expect: write_little_endian:
; expect: %si, (%rdi)
; run: @round_trip(4660) == 873595136
define i32 @read_big_endian(ptr %p) noinline {
  %p1 = getelementptr i8, ptr %p, i64 1
  %p2 = getelementptr i8, ptr %p, i64 2
  %p3 = getelementptr i8, ptr %p, i64 3
  %b0 = load i8, ptr %p
  %b1 = load i8, ptr %p1
  %b2 = load i8, ptr %p2
  %b3 = load i8, ptr %p3
  %w0 = zext i8 %b0 to i32
  %w1 = zext i8 %b1 to i32
  %w2 = zext i8 %b2 to i32
  %w3 = zext i8 %b3 to i32
  %s0 = shl i32 %w0, 24
  %s1 = shl i32 %w1, 16
  %s2 = shl i32 %w2, 8
  %high = or i32 %s0, %s1
  %more = or i32 %high, %s2
  %word = or i32 %more, %w3
  ret i32 %word
}

define void @write_little_endian(ptr %p, i32 %x) noinline {
  %p1 = getelementptr i8, ptr %p, i64 1
  %low = trunc i32 %x to i8
  %shifted = lshr i32 %x, 8
  %high = trunc i32 %shifted to i8
  store i8 %low, ptr %p
  store i8 %high, ptr %p1
  ret void
}

define i32 @round_trip(i32 %x) {
  %bytes = alloca i32
  store i32 65536, ptr %bytes
  call void @write_little_endian(ptr %bytes, i32 %x)
  %word = call i32 @read_big_endian(ptr %bytes)
  ret i32 %word
}
