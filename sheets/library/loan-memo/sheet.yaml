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
      schema:
        type: object
        required: [deal, calculations, claims]
        properties: {deal: {type: object}, calculations: {type: array}, claims: {type: array}}
    - id: schema
      label: Deal figures
      tier: high
      schema:
        type: object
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
      math: {calc: DSCR, formula: deal.noi / deal.debt_service, monetary: false}
    - id: math_ltv
      label: LTV math
      math: {calc: LTV, formula: deal.loan / deal.value, monetary: false}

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

# The sheet's own tests. `verdict sheet lint` runs them, and a sheet that fails one does not register.
examples:
  - name: A sound deal
    document: &memo
      deal: {noi: 130, debt_service: 100, loan: 750, value: 1000}
      calculations: [{name: DSCR, result: 1.3}, {name: LTV, result: 0.75}]
      claims: [{claim: Income is 130, evidence_reference: Operating statement}]
    verdict: honey
  - name: The stated ratios hide a deal that loses money
    document: {<<: *memo, deal: {noi: 90, debt_service: 100, loan: 900, value: 1000}}
    verdict: propolis
    flags: [math_dscr, math_ltv, dscr_gate, ltv_gate, coc_nonneg]
  - name: Prose in place of the claims, and of a figure
    document:
      <<: *memo
      deal: {noi: 130, debt_service: 100, loan: 750, value: 1000, reserve: ample}
      claims: See the appendix
    flags: [structure, schema, evidence]
