; passes: globaldce
; expect-not: @unused
; expect: @sibling
; expect-not: @unused
$group = comdat any
@unused = internal global ptr @unused_too
@sibling = linkonce_odr global i32 0, comdat($group)
define internal void @unused_too() {
  ret void
}
define linkonce_odr void @group() comdat {
  ret void
}
define ptr @f() {
  ret ptr @group
}
