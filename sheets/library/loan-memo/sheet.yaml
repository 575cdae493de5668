# A lending memo is a JSON document. These eight rules check its shape, redo its arithmetic and apply lending policy.
# Try: verdict check sheet.yaml clean.json, then thin.json, whose sums are right but whose deal is too thin.
slug: loan-memo
name: Loan memo
version: 1.0.0
eval_spec:
  rules:
    # A `schema` rule is JSON Schema over the document. The tier says how much a failure matters.
    - id: structure
      label: Required sections
      tier: high
      category: structure
      schema: {type: object, required: [deal, calculations, claims]}
    - id: schema
      label: Deal figures
      tier: high
      schema:
        properties:
          deal:
            type: object
            required: [noi, debt_service, loan, value]
            additionalProperties: {type: number, exclusiveMinimum: 0}

    # An `expr` rule must be true. A field that it needs and cannot find fails it.
    - id: evidence
      label: Claims cite evidence
      tier: mid
      category: evidence
      expr: len(claims) > 0 and all(filled(c.evidence_reference) for c in claims)

    # A `math` rule recomputes a result stated under `calculations`. The size of a miss sets its tier.
    - id: math_dscr
      label: DSCR math
      math: {calc: DSCR, formula: deal.noi / deal.debt_service}
    - id: math_ltv
      label: LTV math
      math: {calc: LTV, formula: deal.loan / deal.value}

    # Policy. calc() is the recomputed value, so a memo cannot round its way past a gate.
    - id: dscr_gate
      label: DSCR gate
      tier: high
      expr: calc("DSCR") >= 1.20
    - id: ltv_gate
      label: LTV gate
      tier: mid
      expr: calc("LTV") <= 0.80
    - id: coc_nonneg
      label: Cash-on-cash is not negative
      tier: mid
      expr: (deal.noi - deal.debt_service) / (deal.value - deal.loan) >= 0
