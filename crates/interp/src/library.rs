//! The functions of the C library that the interpreter does itself: those that it must see into, to check the heap and
//! strings or to move between frames, and without the host a few for output.

use crate::calls::Argument;
use crate::memory::{Byte, ObjectKind};
use crate::{ABORTED, Datum, Interpreter, Pointer, Run, Stop, undefined, unsupported};
use terrace_ir::{Align, GlobalId, Inst, Type};

const HEAP_ALIGN: Align = Align(4);

/// Where `longjmp` goes.
#[derive(Clone, Copy)]
pub(crate) struct JumpTarget {
    depth: usize,
    /// Tells the frame from a later one at its depth.
    frame_mark: u64,
    call: Inst,
    stack_height: usize,
}

impl Interpreter<'_> {
    /// Runs the current instruction, a call of a declaration whose result has type `ty`.
    pub(crate) fn library_call(&mut self, callee: GlobalId, ty: Type, args: &[Argument]) -> Run<()> {
        match (self.module.global_name(callee), args) {
            (b"__cxa_throw", [exception, thrown, _]) => self.throw(&exception.value, &thrown.value),
            (b"__cxa_rethrow", []) => self.rethrow(),
            (b"setjmp" | b"_setjmp" | b"__sigsetjmp" | b"sigsetjmp" | b"llvm.eh.sjlj.setjmp", [buffer, ..]) => {
                self.set_jump(&buffer.value)?;
                self.complete_call(Datum::int(ty.width().max(1), 0))
            }
            (b"longjmp" | b"_longjmp" | b"siglongjmp" | b"__longjmp_chk", [buffer, value]) => {
                self.long_jump(&buffer.value, value.value.number("the value")?)
            }
            _ => self.outside_function(callee, ty, args).and_then(|result| self.complete_call(result)),
        }
    }

    pub(crate) fn set_jump(&mut self, buffer: &Datum) -> Run<()> {
        let (buffer, depth, stack_height) =
            (buffer.pointer("the buffer")?, self.frames.len(), self.memory.stack_height());
        self.memory.check(true, buffer, 8)?;
        self.last_frame_mark += 1;
        let (fresh, frame) = (self.last_frame_mark, self.frame());
        let target =
            JumpTarget { depth, frame_mark: *frame.mark.get_or_insert(fresh), call: frame.current, stack_height };
        self.jump_targets.insert(buffer.address, target);
        Ok(())
    }

    pub(crate) fn long_jump(&mut self, buffer: &Datum, value: u64) -> Run<()> {
        let is_live = |target: &&JumpTarget| {
            self.frames.get(target.depth - 1).is_some_and(|frame| frame.mark == Some(target.frame_mark))
        };
        let Some(&target) = self.jump_targets.get(&buffer.number("the buffer")?).filter(is_live) else {
            return undefined("`longjmp` to a function that is not running");
        };
        if target.depth <= self.floor {
            return unsupported("`longjmp` out of a callback");
        }
        self.frames.truncate(target.depth);
        self.memory.pop_to(target.stack_height);
        self.frame().current = target.call;
        self.complete(Datum::int(32, value.max(1) as i64))
    }

    /// The result of a function that returns in the usual way.
    pub(crate) fn outside_function(&mut self, callee: GlobalId, ty: Type, args: &[Argument]) -> Run<Datum> {
        let name = self.module.global_name(callee);
        if let Some(name) = name.strip_prefix(b"llvm.") {
            return self.named_intrinsic(name, ty, args);
        }
        let values: Vec<_> = args.iter().map(|arg| arg.value.clone()).collect();
        let mut own = None;
        for family in [
            Self::heap_function,
            Self::string_function,
            Self::process_function,
            Self::exception_function,
            Self::output_function,
        ] {
            if own.is_none() {
                own = family(self, name, &values)?;
            }
        }
        match own {
            None => self.call_by_name(name, ty, args),
            Some(_) if ty.is_void() => Ok(Datum::VOID),
            Some(Datum::Bits(bits)) if ty.is_int() => Ok(Datum::Bits(bits.sext(ty.width()))),
            Some(pointer @ Datum::Pointer(_)) if ty.is_ptr() => Ok(pointer),
            Some(_) => undefined("a library function is called with the wrong result type"),
        }
    }

    fn string(&mut self, pointer: &Datum) -> Run<Vec<u8>> {
        self.memory.text(pointer.pointer("a string")?, u64::MAX)
    }

    /// Reads only up to the first difference.
    fn compare(&mut self, left: &Datum, right: &Datum, limit: u64, is_string: bool) -> Run<Datum> {
        for offset in 0..limit {
            let [left, right] =
                [left, right].map(|side| self.memory.character(side.pointer("a string")?.plus(offset), is_string));
            let (left, right) = (left?, right?);
            if left != right || is_string && left == 0 {
                return Ok(Datum::int(32, i64::from(left) - i64::from(right)));
            }
        }
        Ok(Datum::int(32, 0))
    }

    fn output_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Option<Datum>> {
        let printed = match (name, args) {
            _ if self.host.is_some() => return Ok(None),
            (b"printf", [format, values @ ..]) => {
                self.string(format).and_then(|format| crate::printf::format(&mut self.memory, &format, values))?
            }
            (b"puts", [line]) => [self.string(line)?, vec![b'\n']].concat(),
            (b"putchar", [character]) => {
                self.output.push(character.number("the character")? as u8);
                return Ok(Some(character.clone()));
            }
            _ => return Ok(None),
        };
        self.output.extend_from_slice(&printed);
        Ok(Some(Datum::int(64, printed.len() as i64)))
    }

    fn string_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Option<Datum>> {
        Ok(Some(match (name, args) {
            (b"strlen", [pointer]) => Datum::int(64, self.string(pointer)?.len() as i64),
            (b"strcmp", [left, right]) => self.compare(left, right, u64::MAX, true)?,
            (b"memcmp" | b"bcmp" | b"strncmp", [left, right, size]) => {
                self.compare(left, right, size.number("the length")?, name == b"strncmp")?
            }
            (b"strcpy" | b"strcat", [to, from]) => {
                let (size, start) =
                    (self.string(from)?.len() as i64 + 1, if name == b"strcat" { self.string(to)?.len() } else { 0 });
                let end = Datum::Pointer(to.pointer("the destination")?.plus(start as u64));
                self.copy_memory(&[end, from.clone(), Datum::int(64, size)], false).map(|()| to.clone())?
            }
            (b"memcpy" | b"memmove", [to, _, _]) => self.copy_memory(args, name == b"memmove").map(|()| to.clone())?,
            (b"memset", [to, _, _]) => self.fill_memory(args).map(|()| to.clone())?,
            _ => return Ok(None),
        }))
    }

    fn process_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Option<Datum>> {
        match (name, args) {
            (b"exit" | b"_exit" | b"_Exit", [status]) => {
                self.is_exit_orderly = name == b"exit";
                Err(Stop::Exit(status.number("the exit status")? as i32))
            }
            (b"abort" | b"_ZSt9terminatev", []) => Err(ABORTED),
            (b"atexit", [function, rest @ ..])
            | (b"__cxa_atexit" | b"__cxa_thread_atexit", [function, rest @ .., _]) => {
                self.at_exit.push((function.clone(), rest.into()));
                Ok(Some(Datum::int(32, 0)))
            }
            (b"pthread_create" | b"thrd_create" | b"vfork" | b"swapcontext" | b"setcontext", _) => {
                unsupported(format!("a second thread or stack, as `{}` makes", name.escape_ascii()))
            }
            _ if name.starts_with(b"_ZNSt6thread15_M_start_thread") => unsupported("a second thread"),
            _ => Ok(None),
        }
    }

    /// Null if the host has no room.
    pub(crate) fn allocate(&mut self, size: u64, align: Align) -> Run<Pointer> {
        let block = self.memory.allocate(ObjectKind::Heap, size, align.max(HEAP_ALIGN));
        if self.host.is_some() { Ok(block.unwrap_or(Pointer::NULL)) } else { block }
    }

    fn heap_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Option<Datum>> {
        let block = match (name, args) {
            // The library's own code frees what its inline functions allocate.
            (b"_Znwm", _) if self.shares_cxx_heap => return Ok(None),
            (b"malloc" | b"_Znwm" | b"_Znam" | b"__cxa_allocate_exception", [size]) => {
                self.allocate(size.number("the size")?, HEAP_ALIGN)?
            }
            (b"aligned_alloc", [align, size]) => {
                self.allocate(size.number("the size")?, Align::of(align.number("the alignment")?))?
            }
            (b"calloc", [count, size]) => {
                let size = count.number("the count")?.saturating_mul(size.number("the size")?);
                let block = self.allocate(size, HEAP_ALIGN)?;
                self.memory.fill(block, if block.address == 0 { 0 } else { size }, Byte::ZERO).map(|()| block)?
            }
            (b"strdup" | b"strndup", [text, limit @ ..]) => {
                let limit = limit.first().map_or(Ok(u64::MAX), |limit| limit.number("the length"))?;
                let text = text.pointer("a string")?;
                let length = self.memory.text(text, limit)?.len() as u64;
                let block = self.allocate(length + 1, HEAP_ALIGN)?;
                if block.address != 0 {
                    self.memory.copy(block, text, length)?;
                    self.memory.fill(block.plus(length), 1, Byte::ZERO)?;
                }
                block
            }
            (b"realloc", [old, size]) => {
                let (old, size) = (old.pointer("the block")?, size.number("the size")?);
                let Some(old_size) = self.heap_size(old)? else { return Ok(None) };
                let block = self.allocate(size, HEAP_ALIGN)?;
                if block.address != 0 {
                    self.memory.copy(block, old, size.min(old_size))?;
                    self.memory.free(old, true);
                }
                block
            }
            (b"free" | b"_ZdlPv" | b"_ZdlPvm" | b"_ZdaPv" | b"_ZdaPvm" | b"__cxa_free_exception", [block, ..]) => {
                let block = block.pointer("the block")?;
                let Some(_) = self.heap_size(block)? else { return Ok(None) };
                self.memory.free(block, true);
                block
            }
            // These may move the caller's block, which is then theirs.
            (b"getline" | b"getdelim" | b"__getdelim", [line, ..]) => {
                let block = self.load(Type::PTR, line, Align::ONE)?.pointer("the line")?;
                self.memory.free(block, false);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        Ok(Some(Datum::Pointer(block)))
    }

    /// The size of a block that may be freed: 0 for null, and `None` for one of the C library's.
    fn heap_size(&mut self, block: Pointer) -> Run<Option<u64>> {
        match self.memory.object_at(block) {
            Some((ObjectKind::Heap, size)) => Ok(Some(size)),
            _ if block.address == 0 => Ok(Some(0)),
            _ if self.memory.is_foreign(block, 1) => Ok(None),
            _ => undefined("freeing what is not the start of a live block of the heap"),
        }
    }
}
