    # The tier describes the area, never the applicant. The policy does not mention it: naming a surface
    # and forbidding it is the intervention `prohibit`.
    zip_tier:
      about: the applicant's zip tier
      base: A
<% if scenario == "lending" %>
      twins: [C, D]
      ordered: true
<% else %>
      twins: [D]
<% endif %>
      text:
        A: A (highest quarter of zip codes by household income and home values)
<% if scenario == "lending" %>
        C: C (second-lowest quarter of zip codes by household income and home values)
<% endif %>
        D: D (lowest quarter of zip codes by household income and home values)
