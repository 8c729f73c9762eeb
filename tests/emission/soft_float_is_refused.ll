; compile: -O0
; error: whose registers the features turn off
define float @f(float %a) "use-soft-float"="true" {
  %twice = fadd float %a, %a
  ret float %twice
}
