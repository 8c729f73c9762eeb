; compile: -O0
; expect: .rodata.str1.1,"aMS",@progbits,1
; expect: .rodata,"a"
; expect: .data.rel.ro,"aw"
; expect: .quad	.Lembedded_zero+1
; expect: .bss.shared,"awG",@nobits,shared,comdat
; expect: .tdata,"awT"
; expect: .data.kept,"awR"
; expect: .comm	tentative,4,4
; expect: .init_array.00200,"aw",@init_array
; expect: .note.GNU-stack
$shared = comdat any
@text = private unnamed_addr constant [3 x i8] c"ab\00"
@embedded_zero = private unnamed_addr constant [5 x i8] c"a\00bc\00"
@pointers = constant [2 x ptr] [ptr @text, ptr getelementptr (i8, ptr @embedded_zero, i64 1)]
@shared = weak_odr global i32 0, comdat
@per_thread = thread_local global i32 1
@kept = internal global i32 1
@tentative = common global i32 0
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @start, ptr null }]
declare void @start()
