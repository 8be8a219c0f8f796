// What a page is made of: code, outputs, maths, figures and boxes.
#import "base.typ": *

#let comment(words) = text(fill: muted, style: "italic", words)
#let keyword(words) = text(fill: accent, words)
#let string(words) = text(fill: rgb("#8a3b12"), words)

// A line too long for the page goes on, deeply indented, in the next.
#let code-line(indent, unbroken, ..pieces) = {
  let words = if pieces.pos() == () { " " } else { pieces.pos().join() }
  par(hanging-indent: (indent + 8) * 0.602em, if unbroken { anywhere(words) } else { words })
}

#let typewritten(lines, ..frame) = {
  set text(font: (mono, serif), size: 7.55pt, hyphenate: false, ligatures: false, overhang: false)
  set par(justify: false, leading: 3.2pt, spacing: 3.2pt, linebreaks: "simple")
  set text(top-edge: 0.8em, bottom-edge: -0.2em)
  // Neither the first nor the last few lines are left alone on a page.
  let body = if lines.len() < 8 { lines.join() } else {
    block(sticky: true, spacing: 3.2pt, breakable: false, lines.slice(0, 3).join())
    lines.slice(3, -3).join()
    block(spacing: 3.2pt, breakable: false, lines.slice(-3).join())
  }
  block(width: 100%, breakable: lines.len() >= 8 or lines.len() < 2, spacing: 10pt, ..frame, body)
}

#let listing(..lines) = typewritten(lines.pos(), fill: tint, inset: 6pt)
#let beside-rule = (stroke: (left: 0.8pt + luma(175)), inset: (left: 6pt, y: 2pt))
#let printed(..lines) = typewritten(lines.pos(), ..beside-rule)
#let result(body) = {
  set text(9.5pt)
  set par(justify: false)
  block(width: 100%, spacing: 11pt, ..beside-rule, body)
}
#let lead-in(body) = block(sticky: true, breakable: false, body)

// TeX's \big and its kin.
#let tall(size, bracket) = math.stretch(symbol(str(bracket)), size: size / 100% * 0.95em)

// A plus or minus that starts a line is spaced as it is within one.
#let sum-goes-on(sign) = $med sign med$

// A display that is too wide for the text, beside its number, is made just small enough.
#let display-maths(number, anchor, formula) = block(width: 100%, spacing: 0.95em, layout(room => {
  let tag = if number != none [(#number)]
  let taken = if number == none { 0pt } else { measure(tag).width + 1em.to-absolute() }
  let width = measure(formula).width
  let ratio = calc.min(1, (room.width - taken) / calc.max(width, 1pt))
  let fitted = if ratio == 1 { formula } else {
    scale(ratio * 100%, reflow: true, box(width: width, formula))
  }
  let before = calc.clamp((room.width - width - taken).pt(), 0, taken.pt()) * 1pt
  block(breakable: false, anchor + grid(
    columns: (before, 1fr, taken),
    align: (left, center + horizon, right + horizon),
    [], fitted, tag,
  ))
}))

// Figures are drawn for a screen, so they are printed smaller, to match the size of the captions.
#let picture(path, width, alt) = align(center, layout(room => {
  let drawn(width) = image(path, width: width, alt: if alt != "" { alt })
  let natural = if width == none { measure(drawn(auto)).width } else { width * 0.7pt }
  let fitted = calc.min(natural, room.width)
  drawn(fitted * calc.min(1, 185mm / measure(drawn(fitted)).height))
}))

#let book-figure(number, picture, caption) = {
  show figure: set block(spacing: 1.5em)
  show figure.caption: it => pad(x: 6mm, align(left, text(9.5pt, it.body)))
  let name = text(fill: accent, weight: "semibold")[Figure #number]
  figure(picture, kind: image, numbering: none, gap: 0.7em, caption: [#name #h(0.4em)#caption])
}

#let boxed(title, body, ..frame) = block(width: 100%, spacing: 1.4em, ..frame, {
  set text(10.5pt)
  block(sticky: true, below: 0.8em, text(fill: accent, weight: "semibold", title))
  body
})
#let remark = boxed.with(stroke: 0.5pt + accent, inset: 9pt)
#let exercise = boxed.with(stroke: (left: 2pt + accent.lighten(55%)), inset: (left: 10pt, y: 3pt))
#let pointer(body) = block(above: 0.7em, width: 100%, align(right, text(10pt, emph(body))))
#let quotation(body) = pad(x: 1.6em, text(0.94em, body))
#let small-print(body) = text(10pt, body)
