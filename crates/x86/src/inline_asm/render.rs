//! Writes an operand into the text of inline assembly, as its modifier asks.

use terrace_codegen::native::unfit_modifier as unfit;
use terrace_mc::{self as mc, Context, Target};
use terrace_support::Result;
use terrace_x86_asm::{Mem, Reg, RegClass, Syntax};

#[derive(Clone, Copy)]
pub enum Rendered {
    Reg(Reg),
    Mem(Mem),
    /// Its names are symbols, never labels.
    Constant(mc::Value),
}

pub fn render(
    out: &mut Vec<u8>,
    context: &Context,
    syntax: Syntax,
    operand: Rendered,
    modifier: Option<u8>,
) -> Result<()> {
    let mut text = Text { out, context, syntax };
    match (operand, modifier.unwrap_or(0)) {
        (Rendered::Reg(base), b'a') => text.address(Mem::at(Reg::gpr(base.number, 8), 0)),
        (Rendered::Reg(reg), b'V') => text.put(&reg.to_string()),
        (Rendered::Reg(reg), b'z') if syntax == Syntax::Att => text.put(match reg.class {
            RegClass::Gpr8 => "b",
            RegClass::Gpr16 => "w",
            RegClass::Gpr32 => "l",
            _ => "q",
        }),
        (Rendered::Reg(_) | Rendered::Mem(_), b'A') => {
            text.put(if syntax == Syntax::Att { "*" } else { "" });
            return render(out, context, syntax, operand, None);
        }
        (Rendered::Reg(reg), letter) => {
            text.register(resized(reg, letter).ok_or_else(|| unfit(letter, "this register"))?)
        }
        (Rendered::Mem(mem), b'H') => text.address(Mem { displacement: mem.displacement.wrapping_add(8), ..mem }),
        (Rendered::Mem(mem @ Mem { base: Some(Reg::RIP), .. }), b'P' | b'p') => text.value(mem.offset()),
        (Rendered::Mem(mem), 0 | b'b' | b'h' | b'w' | b'k' | b'q' | b'a' | b'P' | b'p') => text.address(mem),
        (Rendered::Mem(_), letter) => return Err(unfit(letter, "memory")),
        (Rendered::Constant(value @ mc::Value { plus: Some(target), .. }), b'a') => {
            text.address(Mem { displacement: value.addend as i32, ..Mem::rip(target) });
        }
        (Rendered::Constant(value), b'c' | b'P' | b'p' | b'l' | b'a') => text.value(value),
        (Rendered::Constant(value), b'n') if value.plus.is_none() => text.put(&value.addend.wrapping_neg().to_string()),
        (Rendered::Constant(value), 0 | b'b' | b'h' | b'w' | b'k' | b'q') => {
            text.put(match syntax {
                Syntax::Att => "$",
                Syntax::Intel if value.plus.is_some() => "offset ",
                Syntax::Intel => "",
            });
            text.value(value);
        }
        (Rendered::Constant(_), letter) => return Err(unfit(letter, "this constant")),
    }
    Ok(())
}

fn resized(reg: Reg, letter: u8) -> Option<Reg> {
    use RegClass::*;
    let class = match (reg.class, letter) {
        (class, 0 | b'P' | b'p') => class,
        (Gpr8 | Gpr16 | Gpr32 | Gpr64, b'b') => Gpr8,
        (Gpr8 | Gpr16 | Gpr32 | Gpr64, b'h') if reg.number < 4 => Gpr8High,
        (Gpr8 | Gpr16 | Gpr32 | Gpr64, b'w') => Gpr16,
        (Gpr8 | Gpr16 | Gpr32 | Gpr64, b'k') => Gpr32,
        (Gpr8 | Gpr16 | Gpr32 | Gpr64, b'q') => Gpr64,
        (Xmm | Ymm | Zmm, b'x') => Xmm,
        (Xmm | Ymm | Zmm, b't') => Ymm,
        (Xmm | Ymm | Zmm, b'g') => Zmm,
        _ => return None,
    };
    Some(Reg { class, ..reg })
}

struct Text<'a> {
    out: &'a mut Vec<u8>,
    context: &'a Context,
    syntax: Syntax,
}

impl Text<'_> {
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn register(&mut self, reg: Reg) {
        self.put(&format!("{}{reg}", if self.syntax == Syntax::Att { "%" } else { "" }));
    }

    fn value(&mut self, value: mc::Value) {
        for (sign, target) in [("", value.plus), ("-", value.minus)] {
            if let Some(Target::Symbol(symbol)) = target {
                self.put(sign);
                let is_register = Reg::named(&self.context.display(symbol).to_ascii_lowercase()).is_some();
                mc::write_name(self.out, self.context.name(symbol), is_register && self.syntax == Syntax::Intel);
            }
        }
        if let Some(modifier) = value.modifier.name() {
            self.put(&format!("@{modifier}"));
        }
        match value.as_constant() {
            Some(number) => self.put(&number.to_string()),
            None if value.addend != 0 => self.put(&format!("{:+}", value.addend)),
            None => {}
        }
    }

    fn address(&mut self, mem: Mem) {
        if let Some(segment) = mem.segment {
            self.register(segment);
            self.put(":");
        }
        // Texts put their own displacement in front of an operand, as in `8%0`, so a zero is left out.
        let has_offset = mem.target.is_some() || mem.displacement != 0 || mem.base.is_none();
        let [base, index] = [mem.base, mem.index];
        if self.syntax == Syntax::Intel {
            let registers = [base.map(|base| base.to_string()), index.map(|index| format!("{index}*{}", mem.scale))];
            self.put(&format!("[{}", registers.into_iter().flatten().map(|part| part + " + ").collect::<String>()));
            self.value(mem.offset());
            return self.put("]");
        }
        if has_offset {
            self.value(mem.offset());
        }
        if base.or(index).is_some() {
            let base = base.map(|base| format!("%{base}")).unwrap_or_default();
            self.put(&format!("({base}{})", index.map(|index| format!(",%{index},{}", mem.scale)).unwrap_or_default()));
        }
    }
}

pub fn syntax(source: &terrace_ir::InlineAsm) -> Syntax {
    if source.intel_dialect { Syntax::Intel } else { Syntax::Att }
}
