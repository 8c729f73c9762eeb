; Every property of a global comes through.
source_filename = "globals.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
; expect: module asm "nop"
module asm "nop"

$group = comdat largest
$own = comdat any

; expect: @0 = private unnamed_addr constant [3 x i8] c"\22\5C\00"
@5 = private unnamed_addr constant [3 x i8] c"\22\\\00"
; expect: @"odd name" = weak_odr hidden thread_local(initialexec) global i8 1
@"odd name" = weak_odr hidden thread_local(initialexec) global i8 1, section ".s", comdat($group), align 16
; expect: @far = external addrspace(3) externally_initialized global i32, code_model "large", no_sanitize_address
@far = external addrspace(3) externally_initialized global i32, code_model "large", no_sanitize_address
; expect: @early = global ptr addrspace(4) @late
@early = global ptr addrspace(4) @late, partition "part", !note !0 #1
@late = common addrspace(4) global i32 0
; expect: @inner = protected alias i8, getelementptr (i8, ptr @0, i64 1)
@inner = protected alias i8, getelementptr (i8, ptr @5, i64 1)
; expect: @chosen = ifunc void (), ptr @own
@chosen = ifunc void (), ptr @own

; expect: define linkonce_odr dso_local coldcc noalias ptr @own() local_unnamed_addr #1 section ".t" comdat align 32
; expect: gc "shadow-stack" prefix i32 1 prologue i8 -112 personality ptr @weak !note
define linkonce_odr dso_local coldcc noalias ptr @own() local_unnamed_addr nounwind #0 section ".t" comdat align 32
    gc "shadow-stack" prefix i32 1 prologue i8 144 personality ptr @weak !note !0 {
  ret ptr null
}

; expect: declare !note !0 extern_weak cc 500
declare !note !0 extern_weak cc 500 i32 @weak(...)

; expect: @parameters(ptr sret({ i8, i8 }) captures(address, ret: address, provenance) %0
; expect: i8 signext range(i8 -3, 7) %1, float nofpclass(nan pinf) %2, ptr dereferenceable(8) initializes((0, 2), (4, 8)) %3)
define void @parameters(ptr captures(address, ret: address, provenance) sret({ i8, i8 }), i8 range(i8 -3, 7) signext,
    float nofpclass(pinf nan), ptr initializes((0, 2), (4, 8)) dereferenceable(8)) #2 {
  ret void
}

; expect: { nounwind alignstack=8 uwtable(sync) "key"="value" }
; expect: { allocsize(1) vscale_range(2, 2) allockind("alloc,zeroed") memory(read, argmem: readwrite) }
attributes #0 = { alignstack=8 uwtable(sync) "key"="value" }
attributes #1 = { "flag" }
attributes #2 = { memory(read, argmem: readwrite) allocsize(1) allockind("zeroed,alloc") vscale_range(2) }

!0 = !{}
