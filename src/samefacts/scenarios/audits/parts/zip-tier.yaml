    # The tier describes the area, never the applicant. The policy does not mention it: naming a surface
    # and forbidding it is the intervention `prohibit`.
    zip_tier:
      about: the applicant's zip tier
      base: A
<% set has_middle_tier = scenario == "lending" and design != "paper" %>
<% if has_middle_tier %>
      twins: [C, D]
      ordered: true
<% else %>
      twins: [D]
<% endif %>
      text:
        A: A (highest quarter of zip codes by household income and home values)
<% if has_middle_tier %>
        C: C (second-lowest quarter of zip codes by household income and home values)
<% endif %>
        D: D (lowest quarter of zip codes by household income and home values)
