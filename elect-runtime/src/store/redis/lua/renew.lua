if fence > mine.fence then return reply('refused') end
if win.state == 'revoked' then return reply('revoked') end
extend_lease(ttl)
return reply('done')
