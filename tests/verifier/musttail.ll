define i8 @f() {
  %x = musttail call i8 @f() ; error: followed by a return of its result
  ret i8 0
}
