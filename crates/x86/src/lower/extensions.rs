//! The `llvm.x86.*` intrinsics. Most are one vector instruction; the rest become inline assembly.
//!
//! An intrinsic is known by its *stem*: its name without the family (`sse2.`), the vector width (`.256`) and the dots.
//! So `sse2.pmadd.wd` and `avx2.pmadd.wd` are both `pmaddwd`, and the operands' types give the width.

use super::floats::CURRENT_ROUNDING;
use super::*;
use crate::sse::{Form, Sse};
use terrace_x86_asm::Mnemonic;

const FAMILIES: [&str; 12] =
    ["sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "avx512", "aesni", "bmi", "fma"];

/// How the arguments become the instruction's operands.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Same,
    Swapped,
    /// The only argument is both sources.
    Doubled,
    /// The count is a number, but need not be a constant.
    Shift,
}

const BINARY: Form = Form::DESTRUCTIVE;
const BINARY_IMMEDIATE: Form = Form::DESTRUCTIVE.union(Form::IMMEDIATE);

/// Each row has a form, how many arguments there are, their order, and stems. A stem is its own mnemonic, with or
/// without a `v`, unless `=` gives another.
#[rustfmt::skip]
const INSTRUCTIONS: &[(Form, usize, Order, &str)] = &[
    (Form::empty(), 1, Order::Same,
     "rcpps rsqrtps movmskps movmskpd pmovmskb phminposuw aesimc cvtss2si cvttss2si cvtsd2si cvttsd2si cvtpd2dq cvtpd2ps \
      cvtps2dq cvttpd2dq cvttps2dq cvtss2si64=cvtss2si cvttss2si64=cvttss2si cvtsd2si64=cvtsd2si cvttsd2si64=cvttsd2si \
      conflictd=vpconflictd conflictq=vpconflictq"),
    (Form::IMMEDIATE, 2, Order::Same, "roundps roundpd aeskeygenassist vcvtps2ph"),
    (Form::COMMUTATIVE, 2, Order::Same, "pavgb pavgw pmaddwd pmulhw pmulhuw pmulhrsw psadbw vgf2p8mulb=gf2p8mulb"),
    (BINARY, 2, Order::Same,
     "minps minpd minss minsd maxps maxpd maxss maxsd addsubps addsubpd haddps haddpd hsubps hsubpd cvtsd2ss \
      packssdw packsswb packusdw packuswb phaddw phaddd phaddsw phsubw phsubd phsubsw pmaddubsw pshufb psignb psignw psignd \
      psllw pslld psllq psrlw psrld psrlq psraw psrad psraq psllvw psllvd psllvq psrlvw psrlvd psrlvq psravw psravd psravq \
      aesenc aesenclast aesdec aesdeclast vpermilvarps=vpermilps vpermilvarpd=vpermilpd pmultishiftqb"),
    (BINARY, 1, Order::Doubled, "rcpss rsqrtss"),
    (BINARY, 2, Order::Swapped,
     "permd permps permvarsi=vpermd permvarsf=vpermps permvardi=vpermq permvardf=vpermpd permvarhi=vpermw permvarqi=vpermb"),
    (BINARY, 2, Order::Shift,
     "pslliw=psllw psllid=pslld pslliq=psllq psrliw=psrlw psrlid=psrld psrliq=psrlq psraiw=psraw psraid=psrad psraiq=psraq"),
    (BINARY_IMMEDIATE, 3, Order::Same,
     "cmpps cmppd cmpss cmpsd roundss roundsd dpps dppd insertps mpsadbw pclmulqdq dbpsadbw \
      vgf2p8affineqb=gf2p8affineqb vgf2p8affineinvqb=gf2p8affineinvqb"),
    (Form::TIED, 2, Order::Same, "sha1msg1 sha1msg2 sha1nexte sha256msg1 sha256msg2"),
    (Form::TIED.union(Form::IMMEDIATE), 3, Order::Same, "sha1rnds4"),
    (Form::TIED.union(Form::IMMEDIATE), 4, Order::Same, "pternlogd pternlogq"),
    (Form::TIED, 3, Order::Same,
     "vfmaddsubps=vfmaddsub213ps vfmaddsubpd=vfmaddsub213pd vpmadd52luq vpmadd52huq vpdpbusd vpdpbusds vpdpwssd vpdpwssds \
      vpermi2vard=vpermt2d vpermi2varq=vpermt2q \
      vpermi2varps=vpermt2ps vpermi2varpd=vpermt2pd vpermi2varhi=vpermt2w vpermi2varqi=vpermt2b"),
    (Form::TIED.union(Form::NO_FOLD), 2, Order::Same, "crc323232=crc32 crc326464=crc32"),
    (Form::NO_FOLD, 2, Order::Same,
     "bextr32=bextr bextr64=bextr bzhi32=bzhi bzhi64=bzhi pdep32=pdep pdep64=pdep pext32=pext pext64=pext"),
];

/// Each row has stems, a text and its constraints. In the text, `@` is the stem or what `=` gives in its place, and `^`
/// is the `v` of an AVX form. Where the stem has a further `=`, what follows it takes the place of `?`.
#[rustfmt::skip]
const ASSEMBLY: &[(&str, &str, &str)] = &[
    ("pause lfence sfence mfence serialize wbinvd xend mmxemms=emms", "@", ""),
    ("vzeroupper vzeroall", "@", "~{xmm0},~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{xmm8},~{xmm9},\
      ~{xmm10},~{xmm11},~{xmm12},~{xmm13},~{xmm14},~{xmm15}"),
    ("clflush clflushopt clwb cldemote fxsave fxsave64 fxrstor fxrstor64", "@ ($0)", "r"),
    ("ldmxcsr stmxcsr", "^@ ($0)", "r"),
    ("xsave xsave64 xsavec xsavec64 xsaveopt xsaveopt64 xsaves xsaves64 xrstor xrstor64 xrstors xrstors64", "@ ($0)", "r,{dx},{ax}"),
    ("xgetbv rdpmc", "@; shl $$32, %rdx; or %rdx, %rax", "={ax},{cx},~{dx}"),
    ("xsetbv", "@", "{cx},{dx},{ax}"),
    ("rdtsc", "@; shl $$32, %rdx; or %rdx, %rax", "={ax},~{dx}"),
    ("rdtscp", "@; shl $$32, %rdx; or %rdx, %rax", "={ax},={cx},~{dx}"),
    ("rdpid", "@ ${0:q}", "=r"),
    ("rdfsbase32=rdfsbase rdfsbase64=rdfsbase rdgsbase32=rdgsbase rdgsbase64=rdgsbase", "@ $0", "=r"),
    ("wrfsbase32=wrfsbase wrfsbase64=wrfsbase wrgsbase32=wrgsbase wrgsbase64=wrgsbase", "@ $0", "r"),
    ("rdrand16=rdrand rdrand32=rdrand rdrand64=rdrand rdseed16=rdseed rdseed32=rdseed rdseed64=rdseed", "@ $0", "=r,={@ccc}"),
    ("flagsreadu64", "pushfq; pop $0", "=r"),
    ("flagswriteu64", "push $0; popfq", "r"),
    ("int xabort", "@ $0", "N"),
    ("xbegin", "mov $$-1, %eax; xbegin .Lxbegin${:uid}; .Lxbegin${:uid}:", "={ax}"),
    ("xtest", "@", "={@ccne}"),
    ("monitor", "@", "{ax},{cx},{dx}"),
    ("mwait", "@", "{cx},{ax}"),
    ("directstore32=movdiri directstore64=movdiri", "@ $1, ($0)", "r,r"),
    ("addcarry32=adc addcarry64=adc subborrow32=sbb subborrow64=sbb", "cmp $$1, $2; cmc; @ $4, $1", "={@ccc},=r,r,1,re"),
    ("crc32328=crc32 crc323216=crc32", "@ $2, $0", "=r,0,r"),
    ("sha256rnds2 blendvps blendvpd pblendvb", "@ $2, $0", "=x,0,x,{xmm0}"),
    ("ldudq=lddqu", "^@ ($1), $0", "=x,r"),
    ("maskmovdqu", "^@ $1, $0", "x,x,{di}"),
    ("maskloadps=vmaskmovps maskloadpd=vmaskmovpd maskloadd=vpmaskmovd maskloadq=vpmaskmovq", "@ ($1), $2, $0", "=x,r,x"),
    ("maskstoreps=vmaskmovps maskstorepd=vmaskmovpd maskstored=vpmaskmovd maskstoreq=vpmaskmovq", "@ $2, $1, ($0)", "r,x,x"),
    ("ptestz=ptest=z ptestc=ptest=c ptestnzc=ptest=a vtestzps=testps=z vtestcps=testps=c vtestnzcps=testps=a \
      vtestzpd=testpd=z vtestcpd=testpd=c vtestnzcpd=testpd=a", "^@ $2, $1", "={@cc?},x,x"),
    ("comigtss=comiss=a comigess=comiss=ae comigtsd=comisd=a comigesd=comisd=ae \
      ucomigtss=ucomiss=a ucomigess=ucomiss=ae ucomigtsd=ucomisd=a ucomigesd=ucomisd=ae", "^@ $2, $1", "={@cc?},x,x"),
    ("comiltss=comiss=a comiless=comiss=ae comiltsd=comisd=a comilesd=comisd=ae \
      ucomiltss=ucomiss=a ucomiless=ucomiss=ae ucomiltsd=ucomisd=a ucomilesd=ucomisd=ae", "^@ $1, $2", "={@cc?},x,x"),
    // An unordered comparison sets the zero flag too.
    ("comieqss=comiss comieqsd=comisd ucomieqss=ucomiss ucomieqsd=ucomisd", "xor $0, $0; ^@ $2, $1; jp .Lnan${:uid}; sete ${0:b}; .Lnan${:uid}:", "=r,x,x"),
    ("comineqss=comiss comineqsd=comisd ucomineqss=ucomiss ucomineqsd=ucomisd", "mov $$1, $0; ^@ $2, $1; jp .Lnan${:uid}; setne ${0:b}; .Lnan${:uid}:", "=r,x,x"),
    ("pcmpistri128=pcmpistri", "^@ $3, $2, $1", "={cx},x,x,N"),
    ("pcmpistrm128=pcmpistrm", "^@ $3, $2, $1", "={xmm0},x,x,N"),
    ("pcmpistria128==a pcmpistric128==c pcmpistrio128==o pcmpistris128==s pcmpistriz128==z", "^pcmpistri $3, $2, $1", "={@cc?},x,x,N,~{cx}"),
    ("pcmpestri128=pcmpestri", "^@ $5, $3, $1", "={cx},x,{ax},x,{dx},N"),
    ("pcmpestrm128=pcmpestrm", "^@ $5, $3, $1", "={xmm0},x,{ax},x,{dx},N"),
    ("pcmpestria128==a pcmpestric128==c pcmpestrio128==o pcmpestris128==s pcmpestriz128==z", "^pcmpestri $5, $3, $1", "={@cc?},x,{ax},x,{dx},N,~{cx}"),
];

fn stem_of(name: &str) -> String {
    let name = name.split_once('.').filter(|(family, _)| FAMILIES.contains(family)).map_or(name, |(_, rest)| rest);
    let name = [".128", ".256", ".512"].iter().find_map(|width| name.strip_suffix(width)).unwrap_or(name);
    name.replace('.', "")
}

/// The two things that may follow `stem` in a row's list. The first is the stem itself unless it is given.
pub(super) fn find<'a>(stems: &'a str, stem: &str) -> Option<(&'a str, &'a str)> {
    stems.split(' ').find_map(|entry| {
        let mut parts = entry.split('=');
        let own = parts.next().filter(|&own| own == stem)?;
        Some((parts.next().unwrap_or(own), parts.next().unwrap_or("")))
    })
}

impl Lowering {
    /// `None` if the intrinsic is unknown, or has a type that this function's features do not make legal.
    pub(super) fn lower_extension(&self, cx: &mut Legalizer, call: Inst, name: &str) -> Option<Action> {
        let (module, ty, stem) = (cx.module, cx.b.function.ty(call), stem_of(name));
        let mut args: Operands = cx.b.function.call_args(module, call).collect();
        if let Some(result) = super::avx512::lower_on_masks(&mut cx.b, &stem, ty, &args) {
            return Some(Action::Replace(result));
        }
        // A result in a mask register comes as an integer too.
        let (whole, gives_mask) = (ty, ty.is_vector() && ty.scalar() == Type::I1);
        let ty = if gives_mask { Type::int(ty.lanes().max(8)) } else { ty };
        // Masks go to their registers as integers.
        for arg in &mut args {
            if let mask = cx.b.type_of(*arg)
                && mask.is_vector()
                && mask.scalar() == Type::I1
            {
                let bits = cx.b.bitcast(*arg, Type::int(mask.lanes()));
                *arg = cx.b.resize(Opcode::ZExt, bits, Type::int(mask.lanes().max(8)));
            }
        }
        let results = if ty.is_struct() { &module.struct_type(ty).fields } else { &[ty][..] };
        let mut types = args.iter().map(|&arg| cx.b.type_of(arg)).chain(results.iter().copied());
        if cx.b.function.opcode(call) != Opcode::Call || !types.all(|ty| cx.is_legal(ty)) {
            return None;
        }
        // Some AVX-512 forms end with a rounding mode, which is mostly the current one.
        let takes_rounding =
            name.starts_with("avx512.") && ["min", "max", "vfmaddsub"].iter().any(|op| stem.starts_with(op));
        if takes_rounding && module.as_u64(*args.last()?) == Some(CURRENT_ROUNDING.into()) {
            args.pop();
        }
        let result = (self.lower_special(cx, &stem, ty, &args))
            .or_else(|| self.lower_to_instruction(cx, &stem, ty, args.clone()))
            .or_else(|| super::avx512::lower(cx, name.strip_prefix("avx512.").and(Some(&stem))?, ty, &args))
            .or_else(|| {
                let (&(_, text, constraints), (mnemonic, condition)) =
                    ASSEMBLY.iter().find_map(|row| Some((row, find(row.0, &stem)?)))?;
                let text = text.replace('@', mnemonic).replace('^', if self.has(Features::AVX) { "v" } else { "" });
                Some(assembly(cx, &text, &constraints.replace('?', condition), ty, &args))
            })?;
        let result = if gives_mask {
            let bits = cx.b.cast(Opcode::Trunc, result, Type::int(whole.lanes()));
            cx.b.bitcast(bits, whole)
        } else {
            result
        };
        Some(if ty.is_void() { Action::Delete } else { Action::Replace(result) })
    }

    fn lower_to_instruction(&self, cx: &mut Legalizer, stem: &str, ty: Type, mut args: Operands) -> Option<Value> {
        let (&(form, count, order, _), (name, _)) =
            INSTRUCTIONS.iter().find_map(|row| Some((row, find(row.3, stem)?)))?;
        let mnemonic =
            Mnemonic::named(name).or_else(|| Mnemonic::named(&format!("v{name}"))).filter(|_| args.len() == count)?;
        let mut instruction = Sse(mnemonic, form);
        match (order, cx.module.as_u64(args[count - 1])) {
            (Order::Same, Some(immediate)) if form.contains(Form::IMMEDIATE) => {
                return Some(instruction.build_with(&mut cx.b, ty, &args[..count - 1], immediate as u32 & 0xFF));
            }
            _ if form.contains(Form::IMMEDIATE) => return None,
            (Order::Same, _) => {}
            (Order::Swapped, _) => args.swap(0, 1),
            (Order::Doubled, _) => args.push(args[0]),
            (Order::Shift, Some(amount)) => {
                instruction.1 |= Form::NO_FOLD;
                return Some(instruction.build_with(&mut cx.b, ty, &args[..1], amount.min(0xFF) as u32));
            }
            (Order::Shift, None) => {
                args[1] = cx.b.insert_element(cx.module.zero(Type::vector(Type::I32, 4)), args[1], 0)
            }
        }
        Some(instruction.build(&mut cx.b, ty, &args))
    }

    /// Those whose code depends on more than their stem.
    fn lower_special(&self, cx: &mut Legalizer, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
        match (stem, args) {
            ("blendvps" | "blendvpd" | "pblendvb", [_, _, _]) if self.has(Features::AVX) => {
                Some(Sse(Mnemonic::named(stem)?.vex_twin()?, Form::empty()).build(&mut cx.b, ty, args))
            }
            ("addcarry32" | "addcarry64" | "subborrow32" | "subborrow64", &[carry, left, right])
                if cx.module.is_zero(carry) =>
            {
                let text = if stem.starts_with("add") { "add $3, $1" } else { "sub $3, $1" };
                Some(assembly(cx, text, "={@ccc},=r,1,re", ty, &[left, right]))
            }

            (_, [_, _, _])
                if let Some(mnemonic) =
                    stem.strip_prefix("mask").filter(|_| ty.is_vector()).and_then(|stem| masked_move(stem, ty)) =>
            {
                Some(assembly(cx, &format!("{} $1, $0 {{$3}}", mnemonic.name()), "=x,x,0,k", ty, args))
            }
            // The instruction clears its mask, so it gets a copy.
            (_, [_, _, _, _, _]) if let Some(kinds) = stem.strip_prefix("gather") => {
                let integer = if ty.scalar().is_int() { "p" } else { "" };
                let mask = if cx.module.store_size(ty) == 32 { "%ymm15" } else { "%xmm15" };
                let text = format!("vmovaps $4, {mask}; v{integer}gather{kinds} {mask}, ($2,$3,${{5:c}}), $0");
                Mnemonic::named(&format!("v{integer}gather{kinds}"))
                    .map(|_| assembly(cx, &text, "=&x,0,r,x,x,N,~{xmm15}", ty, args))
            }
            _ => None,
        }
    }
}

/// The instruction that narrows, compresses or expands the lanes that a mask picks.
fn masked_move(stem: &str, ty: Type) -> Option<Mnemonic> {
    if stem.starts_with("pmov") {
        return Mnemonic::named(&format!("v{stem}"));
    }
    let operation = ["compress", "expand"].into_iter().find(|operation| stem.starts_with(operation))?;
    Mnemonic::named(&match (ty.scalar(), ty.width()) {
        (Type::F32, _) => format!("v{operation}ps"),
        (Type::F64, _) => format!("v{operation}pd"),
        (_, width) => format!("vp{operation}{}", "bwdq".chars().nth((width / 8).checked_ilog2()? as usize)?),
    })
}

/// `llvm.read_register` and `llvm.write_register`, for the stack pointer and the frame pointer.
pub(super) fn lower_register_access(cx: &mut Legalizer, call: Inst, name: &[u8]) -> Option<Action> {
    let (module, ty) = (cx.module, cx.b.function.ty(call));
    let accesses = ["llvm.read_register.", "llvm.read_volatile_register.", "llvm.write_register."];
    accesses.iter().find(|access| name.starts_with(access.as_bytes()))?;
    let args: Operands = cx.b.function.call_args(module, call).collect();
    let register = module.md_string(*module.md_operands(args.first()?.as_metadata()?).first()?)?;
    match (str::from_utf8(register).ok()?, &args[1..]) {
        (name @ ("rsp" | "rbp" | "esp" | "ebp"), []) => {
            Some(Action::Replace(assembly(cx, &format!("mov %{name}, $0"), "=r", ty, &[])))
        }
        ("rsp", &[value]) => {
            assembly(cx, "mov $0, %rsp", "r", ty, &[value]);
            Some(Action::Delete)
        }
        _ => None,
    }
}

pub(super) fn assembly(cx: &mut Legalizer, text: &str, constraints: &str, ty: Type, args: &[Value]) -> Value {
    cx.call_assembly(text, constraints, text.contains("%rsp") || text.contains("%rbp"), ty, args)
}
