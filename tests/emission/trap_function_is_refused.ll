; compile: -O0
; error: trap-func-name
define void @f() {
  call void @llvm.trap() "trap-func-name"="stop"
  unreachable
}
