//! The `llvm.x86.avx512.*` intrinsics that take a mask, a value for the other lanes or a rounding mode.
//! They become inline assembly, and are known by their stems like the others.

use super::extensions::{assembly, find};
use super::floats::{CURRENT_ROUNDING, PREDICATES};
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;

/// Each row has a letter for each argument, and stems without `mask` or `maskz`. A stem with a `v` before it is its own
/// mnemonic, unless `=` gives another.
///
/// The letters: `s` a source, `i` an immediate, `d` what the destination starts as, `k` the mask. Last may come `r`, a
/// rounding mode, or `e`, which can suppress exceptions; the forms of less than 512 bits leave those out.
#[rustfmt::skip]
const ROWS: &[(&str, &str)] = &[
    ("sr", "sqrtps sqrtpd vcvtsd2si32=cvtsd2si vcvtsd2si64=cvtsd2si vcvtss2si32=cvtss2si vcvtss2si64=cvtss2si \
      vcvtsd2usi32=cvtsd2usi vcvtsd2usi64=cvtsd2usi vcvtss2usi32=cvtss2usi vcvtss2usi64=cvtss2usi \
      sitofproundv16f32v16i32=cvtdq2ps uitofproundv16f32v16i32=cvtudq2ps sitofproundv8f64v8i64=cvtqq2pd \
      uitofproundv8f64v8i64=cvtuqq2pd sitofproundv8f32v8i64=cvtqq2ps uitofproundv8f32v8i64=cvtuqq2ps"),
    ("se", "cvttsd2si cvttss2si cvttsd2usi cvttss2usi cvttsd2si64=cvttsd2si cvttss2si64=cvttss2si \
      cvttsd2usi64=cvttsd2usi cvttss2usi64=cvttss2usi"),
    ("ssr", "addps addpd subps subpd mulps mulpd divps divpd cvtsi2ss32=cvtsi2ss cvtsi2ss64=cvtsi2ss cvtsi2sd64=cvtsi2sd \
      cvtusi2ss cvtusi642ss=cvtusi2ss cvtusi642sd=cvtusi2sd"),
    ("sse", "minps minpd maxps maxpd"),
    ("dssr", "vfmaddps=fmadd213ps vfmaddpd=fmadd213pd vfmaddf32=fmadd213ss vfmaddf64=fmadd213sd \
      vfmaddsubps=fmaddsub213ps vfmaddsubpd=fmaddsub213pd"),
    ("sdkr", "cvtps2dq cvtps2udq cvtps2qq cvtps2uqq cvtpd2dq cvtpd2udq cvtpd2qq cvtpd2uqq cvtpd2ps cvtqq2ps cvtuqq2ps \
      rcp14ps rcp14pd rsqrt14ps rsqrt14pd"),
    ("sdke", "cvttps2dq cvttps2udq cvttps2qq cvttps2uqq cvttpd2dq cvttpd2udq cvttpd2qq cvttpd2uqq cvtps2pd \
      vcvtph2ps=cvtph2ps getexpps getexppd"),
    ("sidke", "rndscaleps rndscalepd getmantps getmantpd reduceps reducepd vcvtps2ph=cvtps2ph"),
    ("ssdkr", "addssround=addss addsdround=addsd subssround=subss subsdround=subsd mulssround=mulss mulsdround=mulsd \
      divssround=divss divsdround=divsd cvtsd2ssround=cvtsd2ss sqrtss sqrtsd scalefps scalefpd scalefss scalefsd \
      rcp14ss rcp14sd rsqrt14ss rsqrt14sd"),
    ("ssdke", "minssround=minss minsdround=minsd maxssround=maxss maxsdround=maxsd cvtss2sdround=cvtss2sd getexpss getexpsd"),
    ("ssidke", "rangeps rangepd getmantss getmantsd"),
    ("ssdkie", "rndscaless rndscalesd rangess rangesd reducess reducesd"),
    ("dssike", "fixupimmps fixupimmpd fixupimmss fixupimmsd"),
];

/// Those whose result is in a mask register.
const COMPARISONS: &[(&str, &str)] = &[
    ("ssike", "cmpps cmppd cmpss cmpsd"),
    ("sik", "fpclassss fpclasssd"),
    ("si", "fpclassps fpclasspd"),
    ("ss", "vpshufbitqmb=pshufbitqmb"),
];

/// The intrinsics that are plain operations on vectors of `i1`.
pub(super) fn lower_on_masks(b: &mut Builder, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let module = b.module;
    let integer = |b: &mut Builder, mask| b.bitcast(mask, Type::int(b.type_of(mask).lanes()));
    Some(match (stem, args) {
        ("maskcmpps" | "maskcmppd", &[left, right, predicate, mask, ref rounding @ ..])
            if rounding.iter().all(|&mode| module.as_u64(mode) == Some(CURRENT_ROUNDING.into())) =>
        {
            let holds = b.fcmp(PREDICATES[module.as_u64(predicate)? as usize % 16], left, right);
            if module.is_all_ones(mask) { holds } else { b.and(holds, mask) }
        }
        ("kaddb" | "kaddw" | "kaddd" | "kaddq", &[left, right]) => {
            let (left, right) = (integer(b, left), integer(b, right));
            let sum = b.add(left, right);
            b.bitcast(sum, ty)
        }
        (_, &[left, right]) if stem.starts_with("ktest") => {
            let (left, right) = (integer(b, left), integer(b, right));
            let left = if stem.starts_with("ktestc") { b.not(left) } else { left };
            let both = b.and(left, right);
            let is_empty = b.icmp_int(IntPredicate::Eq, both, 0);
            b.cast(Opcode::ZExt, is_empty, ty)
        }
        _ => return None,
    })
}

/// Masks have become integers.
pub(super) fn lower(cx: &mut Legalizer, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let (stem, zeroing) = match stem.strip_prefix("maskz") {
        Some(rest) => (rest, "{z}"),
        None => (stem.strip_prefix("mask").unwrap_or(stem), ""),
    };
    if let Some(access) = lower_access(cx, stem, ty, args) {
        return Some(access);
    }
    if let ("vcomiss" | "vcomisd", &[left, right, predicate, rounding]) = (stem, args) {
        let bit = lower(
            cx,
            &stem.replace("vcomi", "cmp"),
            Type::I8,
            &[left, right, predicate, cx.int(Type::I8, 1), rounding],
        )?;
        return Some(cx.b.cast(Opcode::ZExt, bit, ty));
    }
    let look_up =
        |rows: &[(&'static str, &'static str)]| rows.iter().find_map(|row| Some((row.0, find(row.1, stem)?.0)));
    let (roles, mnemonic) = look_up(ROWS).or_else(|| look_up(COMPARISONS))?;
    (args.len() == roles.len() || args.len() + 1 == roles.len() && roles.ends_with(['r', 'e'])).then_some(())?;
    let class = |ty: Type| if ty.is_int() { "r" } else { "x" };
    let mut constraints = format!("={}", if look_up(COMPARISONS).is_some() { "k" } else { class(ty) });
    let (mut immediate, mut rounding, mut sources, mut mask, mut inputs) =
        (String::new(), "", String::new(), String::new(), Operands::new());
    for (role, &arg) in roles.chars().zip(args) {
        let (number, place) = (cx.module.as_u64(arg), inputs.len() + 1);
        let constraint = match role {
            'i' => {
                immediate = format!("$${}, ", number? & 0xFF);
                continue;
            }
            'r' | 'e' => {
                rounding = match (role, number?) {
                    (_, mode) if mode == CURRENT_ROUNDING.into() => "",
                    ('e', _) => "{sae}, ",
                    (_, mode) => ["{rn-sae}, ", "{rd-sae}, ", "{ru-sae}, ", "{rz-sae}, "][mode as usize % 4],
                };
                continue;
            }
            'k' if cx.module.is_all_ones(arg) => continue,
            'k' => {
                mask = format!(" {{${place}}}{zeroing}");
                "k"
            }
            'd' => "0",
            _ => {
                sources = format!("${place}, {sources}");
                class(cx.b.type_of(arg))
            }
        };
        constraints = format!("{constraints},{constraint}");
        inputs.push(arg);
    }
    Some(assembly(cx, &format!("v{mnemonic} {immediate}{rounding}{sources}$0{mask}"), &constraints, ty, &inputs))
}

/// Gathers, scatters and narrowing stores. The first two clear their mask, so they get a copy.
fn lower_access(cx: &mut Legalizer, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let mnemonic = |verb: &str, index: Value, data: Type| {
        let index = if cx.b.type_of(index).width() == 32 { 'd' } else { 'q' };
        match data.scalar() {
            Type::F32 => format!("v{verb}{index}ps"),
            Type::F64 => format!("v{verb}{index}pd"),
            Type::I32 => format!("vp{verb}{index}d"),
            _ => format!("vp{verb}{index}q"),
        }
    };
    let (text, constraints) = match *args {
        [_, _, index, _, _] if stem.starts_with("gather") => (
            format!("kmovw ${{4:k}}, %k7; {} ($2,$3,${{5:c}}), $0 {{%k7}}", mnemonic("gather", index, ty)),
            "=&x,0,r,x,r,N,~{k7}",
        ),
        [_, _, index, data, _] if stem.starts_with("scatter") => (
            format!(
                "kmovw ${{1:k}}, %k7; {} $3, ($0,$2,${{4:c}}) {{%k7}}",
                mnemonic("scatter", index, cx.b.type_of(data))
            ),
            "r,r,x,x,N,~{k7}",
        ),
        [_, _, _] if stem.starts_with("pmov") => (format!("v{} $1, ($0) {{$2}}", stem.strip_suffix("mem")?), "r,x,k"),
        _ => return None,
    };
    Some(assembly(cx, &text, constraints, ty, args))
}
