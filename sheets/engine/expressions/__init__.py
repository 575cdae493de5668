"""The expression language. Text and the object form both compile to one tree of `Node(op, text, args)`:

op          text                    args
number      the numeral as written
string      the text
true, false, null, doc
item        a comprehension's variable
list                                the items
path                                the start, then one key or index for each step
negate, not                         the operand
arithmetic  operators, by commas    the operands, combined from the left
compare     operators, by commas    the operands of the chain
and, or                             the terms
if                                  condition, then, else
call        the function            the arguments
calc        the calculation's name
for         the variable            element, source, condition
flatten                             a `for` whose element is the next clause of the same comprehension
"""
