// Tables with three rules, never wider than the text.
#import "base.typ": *

#let gutter = 11pt
#let figures(number, room) = box(number + if room != "" { hide(room) })
#let table-title(body) = block(sticky: true, emph(body))

// As a browser does it: each column has its longest word, and shares the rest by its need.
#let share(least, most, room) = {
  let (needed, wanted) = (least.sum(), most.sum())
  if wanted <= room { return most }
  if needed >= room { return least }
  let widths = least.zip(most).map(((low, high)) => low + (high - low) * ((room - needed) / (wanted - needed)))
  // A column of short entries is better unbroken, if the long ones can pay for it.
  let short = most.map(width => width < room / most.len() * 0.8)
  if true not in short or false not in short { return widths }
  let raised = range(most.len()).map(i => if short.at(i) { most.at(i) } else { least.at(i) })
  if raised.sum() > 0.8 * room { return widths }
  raised.zip(most).map(((low, high)) => low + (high - low) * ((room - raised.sum()) / (wanted - raised.sum())))
}

// A cell is (column, row, columns spanned, rows spanned, content). The first `head` rows repeat.
#let book-table(head, aligns, longest, cells) = block(width: 100%, spacing: 1.2em, {
  set text(9.5pt, hyphenate: false, number-width: "tabular")
  set par(justify: false, leading: 0.5em)
  layout(room => {
    let count = aligns.len()
    let widest(items) = calc.max(0pt, ..items.map(item => measure(item).width)) + 0.5pt
    let most = range(count).map(x => widest(cells.filter(c => c.at(0) == x and c.at(2) == 1).map(array.last)))
    let gaps = gutter * (count - 1)
    let least = if most.sum() + gaps <= room.width { most } else {
      longest.map(widest).zip(most).map(pair => calc.min(..pair))
    }
    let widths = share(least, most, room.width - gaps)
    let inset(x, y) = (
      left: if x > 0 { gutter / 2 } else { 0pt },
      right: if x < count - 1 { gutter / 2 } else { 0pt },
      y: if y < head { 4.2pt } else { 3.4pt },
    )
    let columns = widths.enumerate().map(((x, width)) => width + inset(x, 0).left + inset(x, 0).right)
    let cell((x, y, across, down, body)) = table.cell(
      x: x, y: y, colspan: across, rowspan: down, breakable: false,
      align: if y >= head { aligns.at(x) + top } else if across > 1 { center + bottom } else { aligns.at(x) + bottom },
      if y < head and across > 1 { block(width: 100%, stroke: (bottom: 0.3pt), outset: (bottom: 3.5pt), body) } else { body },
    )
    let rule(weight) = table.hline(stroke: weight)
    let header = cells.filter(c => c.at(1) < head).map(cell)
    let whole = table(
      columns: columns, stroke: none, inset: inset,
      ..if head > 0 { (table.header(table.hline(y: 0, stroke: 0.7pt), ..header, table.hline(y: head, stroke: 0.4pt)),) } else { (rule(0.7pt),) },
      ..cells.filter(c => c.at(1) >= head).map(cell),
    )
    let ruled = block(stroke: (bottom: 0.7pt), inset: (bottom: 1pt), width: columns.sum(), whole)
    if columns.sum() > room.width + 0.1pt {
      scale(room.width / columns.sum() * 100%, reflow: true, ruled)
    } else {
      block(breakable: measure(ruled).height > 75mm, ruled)
    }
  })
})
