; Poison spreads through arithmetic, lane by lane. Only `select` and `freeze` stop it.

; run: @wraps(126) == 127
; run: @wraps(127) == poison
define i8 @wraps(i8 %x) {
  %sum = add nsw i8 %x, 1
  ret i8 %sum
}

; run: @lanes(<i8 1, i8 8>) == <i8 2, i8 poison>
define <2 x i8> @lanes(<2 x i8> %counts) {
  %shifted = shl <2 x i8> splat (i8 1), %counts
  ret <2 x i8> %shifted
}

; run: @chooses(false, 127) == 5
; run: @chooses(true, 127) == poison
define i8 @chooses(i1 %which, i8 %x) {
  %sum = add nsw i8 %x, 1
  %chosen = select i1 %which, i8 %sum, i8 5
  ret i8 %chosen
}

; run: @frozen(127) == 0
define i8 @frozen(i8 %x) {
  %sum = add nsw i8 %x, 1
  %fixed = freeze i8 %sum
  %none = sub i8 %fixed, %fixed
  ret i8 %none
}

; run: @through_memory(127) == poison
define i16 @through_memory(i8 %x) {
  %slot = alloca i16
  store i16 0, ptr %slot
  %sum = add nsw i8 %x, 1
  store i8 %sum, ptr %slot
  %whole = load i16, ptr %slot
  ret i16 %whole
}

; run: @branches(0) == true
; run: @branches(127) is undefined: the condition is poison
define i1 @branches(i8 %x) {
  %sum = add nsw i8 %x, 1
  %grew = icmp sgt i8 %sum, %x
  br i1 %grew, label %yes, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; run: @promised(3) == 3
; run: @promised(10) is undefined: `noundef` argument or result is poison
define noundef range(i8 0, 10) i8 @promised(i8 %x) {
  ret i8 %x
}

; run: @leaves_object(4) == false
; run: @leaves_object(5) == poison
define i1 @leaves_object(i64 %offset) {
  %slot = alloca i32
  %moved = getelementptr inbounds i8, ptr %slot, i64 %offset
  %same = icmp eq ptr %moved, %slot
  ret i1 %same
}
