//! The generic intrinsics that Terrace knows by number. All others are calls of a declaration named `llvm.*`.

/// What an intrinsic does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicKind {
    /// Nothing, and it never has undefined behavior.
    Pure,
    /// Touches no memory that the program can see, but stays where it is.
    Hint,
    /// Changes what is known of the memory behind its pointer argument, and generates no code.
    Marker,
    /// `(destination, source, length, volatile)`
    Copy,
    /// `(destination, byte, length, volatile)`
    Fill,
    ReadArguments,
    WriteArguments,
    /// May do anything but unwind.
    Opaque,
}

macro_rules! intrinsics {
    ($($name:ident $text:literal $overloads:literal $arity:literal $kind:ident;)*) => {
        crate::opcode::keywords!(
            /// The keyword is the name without `llvm.` and without type suffixes.
            Intrinsic { $($name $text),* }
        );

        impl Intrinsic {
            /// Which types end the full name, in order: `r` is the result, `s` its second field, a digit that argument.
            pub const fn overloads(self) -> &'static str {
                (const { &[$($overloads,)*] })[self as usize]
            }

            #[inline]
            pub const fn arity(self) -> usize {
                (const { &[$($arity,)*] })[self as usize]
            }

            #[inline]
            pub const fn kind(self) -> IntrinsicKind {
                (const { &[$(IntrinsicKind::$kind,)*] })[self as usize]
            }
        }
    };
}

intrinsics! {
    Abs "abs" "r" 2 Pure;
    SMax "smax" "r" 2 Pure;
    SMin "smin" "r" 2 Pure;
    UMax "umax" "r" 2 Pure;
    UMin "umin" "r" 2 Pure;
    SCmp "scmp" "r0" 2 Pure;
    UCmp "ucmp" "r0" 2 Pure;
    Bswap "bswap" "r" 1 Pure;
    BitReverse "bitreverse" "r" 1 Pure;
    Ctpop "ctpop" "r" 1 Pure;
    Ctlz "ctlz" "r" 2 Pure;
    Cttz "cttz" "r" 2 Pure;
    Fshl "fshl" "r" 3 Pure;
    Fshr "fshr" "r" 3 Pure;
    SAddWithOverflow "sadd.with.overflow" "0" 2 Pure;
    UAddWithOverflow "uadd.with.overflow" "0" 2 Pure;
    SSubWithOverflow "ssub.with.overflow" "0" 2 Pure;
    USubWithOverflow "usub.with.overflow" "0" 2 Pure;
    SMulWithOverflow "smul.with.overflow" "0" 2 Pure;
    UMulWithOverflow "umul.with.overflow" "0" 2 Pure;
    SAddSat "sadd.sat" "r" 2 Pure;
    UAddSat "uadd.sat" "r" 2 Pure;
    SSubSat "ssub.sat" "r" 2 Pure;
    USubSat "usub.sat" "r" 2 Pure;
    SShlSat "sshl.sat" "r" 2 Pure;
    UShlSat "ushl.sat" "r" 2 Pure;
    FPToSISat "fptosi.sat" "r0" 1 Pure;
    FPToUISat "fptoui.sat" "r0" 1 Pure;
    FAbs "fabs" "r" 1 Pure;
    CopySign "copysign" "r" 2 Pure;
    Sqrt "sqrt" "r" 1 Pure;
    Fma "fma" "r" 3 Pure;
    FMulAdd "fmuladd" "r" 3 Pure;
    MinNum "minnum" "r" 2 Pure;
    MaxNum "maxnum" "r" 2 Pure;
    Minimum "minimum" "r" 2 Pure;
    Maximum "maximum" "r" 2 Pure;
    MinimumNum "minimumnum" "r" 2 Pure;
    MaximumNum "maximumnum" "r" 2 Pure;
    Floor "floor" "r" 1 Pure;
    Ceil "ceil" "r" 1 Pure;
    Trunc "trunc" "r" 1 Pure;
    Rint "rint" "r" 1 Pure;
    NearbyInt "nearbyint" "r" 1 Pure;
    Round "round" "r" 1 Pure;
    RoundEven "roundeven" "r" 1 Pure;
    Lround "lround" "r0" 1 Pure;
    Llround "llround" "r0" 1 Pure;
    Lrint "lrint" "r0" 1 Pure;
    Llrint "llrint" "r0" 1 Pure;
    Sin "sin" "r" 1 Pure;
    Cos "cos" "r" 1 Pure;
    Tan "tan" "r" 1 Pure;
    Asin "asin" "r" 1 Pure;
    Acos "acos" "r" 1 Pure;
    Atan "atan" "r" 1 Pure;
    Atan2 "atan2" "r" 2 Pure;
    Sinh "sinh" "r" 1 Pure;
    Cosh "cosh" "r" 1 Pure;
    Tanh "tanh" "r" 1 Pure;
    Sincos "sincos" "0" 1 Pure;
    Modf "modf" "0" 1 Pure;
    Pow "pow" "r" 2 Pure;
    Powi "powi" "r1" 2 Pure;
    Exp "exp" "r" 1 Pure;
    Exp2 "exp2" "r" 1 Pure;
    Exp10 "exp10" "r" 1 Pure;
    Log "log" "r" 1 Pure;
    Log2 "log2" "r" 1 Pure;
    Log10 "log10" "r" 1 Pure;
    Ldexp "ldexp" "r1" 2 Pure;
    Frexp "frexp" "0s" 1 Pure;
    Canonicalize "canonicalize" "r" 1 Pure;
    IsFPClass "is.fpclass" "0" 2 Pure;
    ArithmeticFence "arithmetic.fence" "r" 1 Pure;
    ReduceAdd "vector.reduce.add" "0" 1 Pure;
    ReduceMul "vector.reduce.mul" "0" 1 Pure;
    ReduceAnd "vector.reduce.and" "0" 1 Pure;
    ReduceOr "vector.reduce.or" "0" 1 Pure;
    ReduceXor "vector.reduce.xor" "0" 1 Pure;
    ReduceSMax "vector.reduce.smax" "0" 1 Pure;
    ReduceSMin "vector.reduce.smin" "0" 1 Pure;
    ReduceUMax "vector.reduce.umax" "0" 1 Pure;
    ReduceUMin "vector.reduce.umin" "0" 1 Pure;
    ReduceFAdd "vector.reduce.fadd" "1" 2 Pure;
    ReduceFMul "vector.reduce.fmul" "1" 2 Pure;
    ReduceFMax "vector.reduce.fmax" "0" 1 Pure;
    ReduceFMin "vector.reduce.fmin" "0" 1 Pure;
    ReduceFMaximum "vector.reduce.fmaximum" "0" 1 Pure;
    ReduceFMinimum "vector.reduce.fminimum" "0" 1 Pure;
    PtrMask "ptrmask" "r1" 2 Pure;
    Expect "expect" "r" 2 Pure;
    ExpectWithProbability "expect.with.probability" "r" 3 Pure;
    IsConstant "is.constant" "0" 1 Pure;
    ObjectSize "objectsize" "r0" 4 Pure;
    ThreadLocalAddress "threadlocal.address" "r" 1 Pure;
    StripInvariantGroup "strip.invariant.group" "r" 1 Pure;
    EhTypeIdFor "eh.typeid.for" "0" 1 Pure;
    ReturnAddress "returnaddress" "" 1 Pure;
    FrameAddress "frameaddress" "r" 1 Pure;
    AddressOfReturnAddress "addressofreturnaddress" "r" 0 Pure;
    ThreadPointer "thread.pointer" "r" 0 Pure;
    DoNothing "donothing" "" 0 Pure;
    Vscale "vscale" "r" 0 Pure;
    Assume "assume" "" 1 Hint;
    NoAliasScopeDecl "experimental.noalias.scope.decl" "" 1 Hint;
    SideEffect "sideeffect" "" 0 Hint;
    LaunderInvariantGroup "launder.invariant.group" "r" 1 Hint;
    Prefetch "prefetch" "0" 4 Hint;
    LifetimeStart "lifetime.start" "0" 1 Marker;
    LifetimeEnd "lifetime.end" "0" 1 Marker;
    InvariantStart "invariant.start" "1" 2 Marker;
    InvariantEnd "invariant.end" "2" 3 Marker;
    Memcpy "memcpy" "012" 4 Copy;
    MemcpyInline "memcpy.inline" "012" 4 Copy;
    Memmove "memmove" "012" 4 Copy;
    Memset "memset" "02" 4 Fill;
    MemsetInline "memset.inline" "02" 4 Fill;
    MaskedLoad "masked.load" "r0" 3 ReadArguments;
    MaskedExpandLoad "masked.expandload" "r" 3 ReadArguments;
    MaskedStore "masked.store" "01" 3 WriteArguments;
    MaskedCompressStore "masked.compressstore" "0" 3 WriteArguments;
    MaskedGather "masked.gather" "r0" 3 Opaque;
    MaskedScatter "masked.scatter" "01" 3 Opaque;
    VaStart "va_start" "0" 1 Opaque;
    VaEnd "va_end" "0" 1 Opaque;
    VaCopy "va_copy" "0" 2 Opaque;
    StackSave "stacksave" "r" 0 Opaque;
    StackRestore "stackrestore" "0" 1 Opaque;
    Trap "trap" "" 0 Opaque;
    DebugTrap "debugtrap" "" 0 Opaque;
    UbsanTrap "ubsantrap" "" 1 Opaque;
    ReadCycleCounter "readcyclecounter" "" 0 Opaque;
    ClearCache "clear_cache" "" 2 Opaque;
    EhSjljSetjmp "eh.sjlj.setjmp" "" 1 Opaque;
    EhSjljLongjmp "eh.sjlj.longjmp" "" 1 Opaque;
    EhUnwindInit "eh.unwind.init" "" 0 Opaque;
    EhDwarfCfa "eh.dwarf.cfa" "" 1 Opaque;
    GetRounding "get.rounding" "" 0 Opaque;
    SetRounding "set.rounding" "" 1 Opaque;
}

impl Intrinsic {
    /// The intrinsic that a full name such as `llvm.memcpy.p0.p0.i64` stands for.
    pub fn from_name(name: &[u8]) -> Option<Intrinsic> {
        let name = name.strip_prefix(b"llvm.")?;
        // A type suffix always has a digit, which tells `memcpy.p0.p0.i64` from `memcpy.element.unordered.atomic`.
        let is_type = |suffix: &[u8]| suffix.iter().any(u8::is_ascii_digit);
        let alike = Self::ALL.iter().filter(|intrinsic| intrinsic.keyword().as_bytes().first() == name.first());
        alike.copied().find(|intrinsic| match name.strip_prefix(intrinsic.keyword().as_bytes()) {
            Some([]) => true,
            Some([b'.', suffixes @ ..]) => {
                let suffixes = suffixes.split(|&byte| byte == b'.');
                suffixes.clone().count() == intrinsic.overloads().len() && suffixes.clone().all(is_type)
            }
            _ => false,
        })
    }
}
