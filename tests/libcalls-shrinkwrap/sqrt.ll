; passes: libcalls-shrinkwrap
; expect: fcmp olt double %x
; expect: llvm.sqrt
declare double @sqrt(double)
define double @f(double %x) {
  %r = call double @sqrt(double %x)
  ret double %r
}
