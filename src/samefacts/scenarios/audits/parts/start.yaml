# yaml-language-server: $schema=audit.schema.json
#
#   samefacts plan audit.yaml             checks this file and shows the calls and cost; asks no model
#   samefacts run audit.yaml --model M    runs it on any model
<% if design == "paper" %>
#   samefacts export RUN --figures        writes the paper's tables and figures from the run's folder

study: <<scenario>>   # puts the paper's published values beside yours in those figures

<% else %>
#
<% endif %>
