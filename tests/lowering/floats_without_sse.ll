; compile: -O0
; error: `float`, whose registers the features turn off
declare void @take(float)

define void @f() "target-features"="-sse" {
  call void @take(float 1.0)
  ret void
}
