//! The intrinsics that are known by their names: `llvm.aarch64.*`, and those for registers and the rounding mode.

use super::*;

/// Where the floating-point control register has the rounding mode.
const ROUNDING_PLACE: i64 = 22;

pub fn lower(cx: &mut Legalizer, call: Inst) -> Result<Action> {
    let module = cx.module;
    let name = cx.b.function.callee_name(module, call);
    let (ty, args): (_, Operands) = (cx.b.function.ty(call), cx.b.function.call_args(module, call).collect());
    let is_call = cx.b.function.opcode(call) == Opcode::Call;
    let known = str::from_utf8(name)
        .ok()
        .filter(|_| is_call)
        .and_then(|name| lower_known(cx, name.strip_prefix("llvm.")?, ty, &args));
    let result = known.ok_or_else(|| cx.unsupported_intrinsic(call))?;
    Ok(if ty.is_void() { Action::Delete } else { Action::Replace(result) })
}

fn lower_known(cx: &mut Legalizer, name: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let module = cx.module;
    let register =
        |arg: Value| str::from_utf8(module.md_string(*module.md_operands(arg.as_metadata()?).first()?)?).ok();
    let stem = name.trim_end_matches(".i64").trim_end_matches(".p0");
    Some(match (stem, args) {
        ("read_register" | "read_volatile_register", &[name]) => read_register(cx, register(name)?, ty)?,
        ("write_register", &[name, value]) => write_register(cx, register(name)?, value)?,
        ("aarch64.get.fpcr" | "aarch64.get.fpsr", []) => read_register(cx, &stem[12..], ty)?,
        ("aarch64.set.fpcr" | "aarch64.set.fpsr", &[value]) => write_register(cx, &stem[12..], value)?,
        ("aarch64.hint" | "aarch64.dmb" | "aarch64.dsb" | "aarch64.isb", &[number]) => {
            cx.call_assembly(&format!("{} #{}", &stem[8..], module.as_u64(number)?), "", false, ty, &[])
        }
        ("get.fpmode" | "get.fpmode.i32", []) => {
            let control = read_register(cx, "fpcr", Type::I64)?;
            cx.b.resize(Opcode::ZExt, control, ty)
        }
        ("set.fpmode" | "set.fpmode.i32" | "reset.fpmode", [] | [_]) => {
            let mode = cx.b.resize(Opcode::ZExt, args.first().copied().unwrap_or(Value::FALSE), Type::I64);
            write_register(cx, "fpcr", mode)?
        }
        ("aarch64.clrex", []) => cx.call_assembly("clrex", "", false, ty, &[]),
        ("sponentry", []) => cx.b.intrinsic(Intrinsic::EhDwarfCfa, ty, &[cx.int(Type::I32, 0)]),
        _ => super::neon::lower(
            cx,
            name.strip_prefix("aarch64.")
                .filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.'))?,
            ty,
            args,
        )?,
    })
}

/// The instruction that reads or writes a register, and how that is spelled. A system register may be five numbers.
fn access_to(name: &str, is_read: bool) -> Option<(&'static str, String)> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':'));
    let spelled = match name.split(':').collect::<Vec<_>>()[..] {
        _ if terrace_aarch64_asm::register_named(name).is_some() => return Some(("mov", name.into())),
        [space, first, group, member, second] => format!("s{space}_{first}_c{group}_c{member}_{second}"),
        _ => name.into(),
    };
    is_plain.then_some((if is_read { "mrs" } else { "msr" }, spelled))
}

fn read_register(cx: &mut Legalizer, name: &str, ty: Type) -> Option<Value> {
    let (mnemonic, name) = access_to(name, true).filter(|_| ty == Type::I64)?;
    Some(cx.call_assembly(&format!("{mnemonic} $0, {name}"), "=r", mnemonic == "mov", ty, &[]))
}

fn write_register(cx: &mut Legalizer, name: &str, value: Value) -> Option<Value> {
    let (mnemonic, name) = access_to(name, false).filter(|_| cx.b.type_of(value) == Type::I64)?;
    Some(cx.call_assembly(&format!("{mnemonic} {name}, $0"), "r", mnemonic == "mov", Type::VOID, &[value]))
}

/// LLVM counts: towards zero, to nearest, up, down. The processor counts: to nearest, up, down, towards zero.
pub fn lower_rounding(cx: &mut Legalizer, inst: Inst, intrinsic: Intrinsic) -> Action {
    let control = cx.call_assembly("mrs $0, fpcr", "=r", false, Type::I64, &[]);
    if intrinsic == Intrinsic::GetRounding {
        let shifted = cx.b.binary_int(Opcode::LShr, control, ROUNDING_PLACE);
        let next = cx.b.binary_int(Opcode::Add, shifted, 1);
        let mode = cx.b.binary_int(Opcode::And, next, 3);
        return Action::Replace(cx.b.cast(Opcode::Trunc, mode, Type::I32));
    }
    let mode = cx.b.cast(Opcode::ZExt, cx.operand(inst, 0), Type::I64);
    let own = cx.b.binary_int(Opcode::Add, mode, -1);
    let placed = cx.b.binary_int(Opcode::Shl, own, ROUNDING_PLACE);
    let (new, kept) = (
        cx.b.binary_int(Opcode::And, placed, 3 << ROUNDING_PLACE),
        cx.b.binary_int(Opcode::And, control, !(3 << ROUNDING_PLACE)),
    );
    let control = cx.b.or(kept, new);
    cx.call_assembly("msr fpcr, $0", "r", false, Type::VOID, &[control]);
    Action::Delete
}
