//! A file depends on the order of its pieces, and not on the order in which they were made.

use object::{Object, ObjectSection};
use terrace_mc::{Attribute, Context, Format, Line, LineFlags, Piece};
use terrace_x86_asm::{Inst, MACHINE, Mem, Mnemonic, Reg, emit};

const COUNT: u8 = 20;

/// A function that calls the next, and loads one of three constants.
fn function(context: &Context, number: u8) -> Piece {
    let (mut stream, symbol) = (context.stream(), context.symbol(format!("f{number}")));
    stream.declare(symbol, Attribute::Global);
    stream.define(symbol);
    stream.start_frame();
    let file = context.file(format!("{}.c", number % 4));
    stream.line(Line { file, line: number.into(), column: 1, flags: LineFlags::STATEMENT });
    let (constant, start) = (stream.constant(&[number % 3; 8]), stream.here());
    let code = [
        Inst::binary(Mnemonic::MOV, Reg::RAX, Mem::rip(constant)),
        Inst::unary(Mnemonic::CALL, context.symbol(format!("f{}", number + 1))),
        Inst::unary(Mnemonic::JMP, start),
    ];
    code.iter().for_each(|inst| emit(&mut stream, inst).unwrap());
    stream.end_frame();
    stream.finish().unwrap()
}

fn write(format: Format, seed: u64) -> Vec<u8> {
    let context = Context::new(&MACHINE, format);
    let mut numbers: Vec<u8> = (0..COUNT).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut numbers);
    let mut pieces: Vec<_> = numbers.into_iter().map(|number| (number, function(&context, number))).collect();
    pieces.sort_by_key(|entry| entry.0);
    context.write(pieces.into_iter().map(|entry| entry.1)).unwrap()
}

#[test]
fn the_order_of_making_leaves_no_trace() {
    for format in [Format::Object, Format::Assembly] {
        assert_eq!(write(format, 1), write(format, 2));
    }
}

#[test]
fn pieces_share_their_constants() {
    let object = write(Format::Object, 1);
    let pool = object::File::parse(&*object).unwrap().section_by_name(".rodata.cst8").unwrap().data().unwrap();
    assert_eq!(pool, [[0; 8], [1; 8], [2; 8]].concat());
}
