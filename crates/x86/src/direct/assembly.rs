//! Inline assembly that has no operands, such as a barrier, a `pause` or an alignment.

use super::*;
use crate::inline_asm::syntax;
use terrace_codegen::inline_asm::{Fragment, parse_template};

/// Nothing is kept in these from one instruction to the next, but for a comparison and its branch.
const HARMLESS_CLOBBERS: [&[u8]; 6] = [b"", b"~{memory}", b"~{cc}", b"~{flags}", b"~{dirflag}", b"~{fpsr}"];

impl Generator<'_, '_, '_> {
    /// Gives up at a fault in the text too, which the usual stages then report.
    pub(super) fn inline_assembly(&mut self, call: Inst, source: &InlineAsm) -> Option<()> {
        let mut constraints = self.module.str(source.constraints).split(|&byte| byte == b',');
        let is_bare = self.function.opcode(call) == Opcode::Call
            && self.function.ty(call).is_void()
            && !source.may_unwind
            && constraints.all(|constraint| HARMLESS_CLOBBERS.contains(&constraint));
        is_bare.then_some(())?;
        let mut text = Vec::new();
        for fragment in parse_template(self.module.str(source.text), source.intel_dialect.into()).ok()? {
            let Fragment::Text(bytes) = fragment else { return None };
            text.extend_from_slice(bytes);
        }
        self.save_all();
        let assembler = self.assembler.get_or_insert_with(|| self.module_assembler.inherit());
        let section = self.out.stream.section();
        asm::assemble(assembler, &mut self.out.stream, &text, syntax(source)).ok()?;
        (self.out.stream.section() == section).then_some(())
    }
}
